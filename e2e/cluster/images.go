package cluster

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

// The images on the node. Slipway and the stand-in also have the tag 2, for upgrades.
const (
	SlipwayImage = "example.com/slipway:1"
	StandinImage = "example.com/standin:1"
	BusyboxImage = "example.com/busybox:1"
)

// buildStage is the folder, under the checkout, that stands for the Dockerfiles' stage named
// build. No registry can be reached for the Go image, but their last stages are built as written.
const buildStage = "bin/e2e"

func compile() error {
	root, err := testenv.Root()
	if err != nil {
		return err
	}
	stage := filepath.Join(root, buildStage)
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", stage+"/out/", ".", "./examples/standin")
	build.Dir, build.Env = root, append(os.Environ(), "CGO_ENABLED=0")
	if _, err := output(build); err != nil {
		return err
	}
	operator := exec.Command("go", "build", "-ldflags=-s -w", "-o", stage+"/operator/", "./operator/cmd", "./certgen")
	operator.Dir, operator.Env = filepath.Join(root, "e2e"), build.Env
	if _, err := output(operator); err != nil {
		return err
	}
	const roots = "/etc/ssl/certs/ca-certificates.crt"
	_, err = output(exec.Command("install", "-D", "-m", "644", roots, stage+roots))
	return err
}

func (n *node) loadImages() error {
	stage := "--build-context=build=" + filepath.Join(n.root, buildStage)
	if err := script("install -D /bin/busybox " + state + "/busybox/busybox"); err != nil {
		return err
	}
	// The context is empty: a last stage copies only from the stage before it.
	empty := state + "/empty"
	return errors.Join(
		os.Mkdir(empty, 0o755),
		buildImage(BusyboxImage, "example.com/pause:1", "--file", state+"/busybox.Dockerfile", state+"/busybox"),
		buildImage(SlipwayImage, "example.com/slipway:2", stage, "--file", filepath.Join(n.root, "Dockerfile"), empty),
		buildImage(StandinImage, "example.com/standin:2", stage, "--file", filepath.Join(n.root, "examples/standin/Dockerfile"), empty),
	)
}

// BuildImage puts an image on the node. The arguments are those of buildah bud, ending with the context folder.
func (a *App) BuildImage(name string, args ...string) {
	a.t.Helper()
	a.Check(buildImage(name, "", args...))
}

// MoveTag makes a name on the node stand for another of its images, as a push and a pull would.
func (a *App) MoveTag(name, to string) {
	a.t.Helper()
	a.Check(script("ctr -n k8s.io images tag --force " + to + " " + name))
}

func buildImage(name, alias string, args ...string) error {
	archive := fmt.Sprintf("%s/tmp/%s.tar", state, strings.NewReplacer("/", "-", ":", "-").Replace(name))
	defer os.Remove(archive)
	bud := []string{"--storage-driver=vfs", "bud", "--isolation=chroot", "--pull-never", "--format=docker", "--tag", "docker-archive:" + archive + ":" + name}
	if _, err := output(exec.Command("buildah", append(bud, args...)...)); err != nil {
		return err
	}
	if err := script("ctr -n k8s.io images import " + archive); err != nil || alias == "" {
		return err
	}
	return script("ctr -n k8s.io images tag " + name + " " + alias)
}
