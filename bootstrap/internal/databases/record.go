package databases

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"strings"

	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// The record is a ConfigMap that remembers that status asked for work, which status
// itself stops saying once the work is done. Its keys are a promise to users.
const (
	// revisionKey holds the schema's digest. A counter could repeat after the record was lost.
	revisionKey = "revision"
	// imagesKey names the image that migrated, with a space between its names.
	imagesKey = "images"
)

func recordRef(db config.Database) ref.Ref {
	return ref.ConfigMap.Named("", cmp.Or(db.Commands.Record, config.ChildName(db.Commands.From, db.Name)))
}

// readRecord returns an empty record if there is none.
func (m *commands) readRecord(ctx context.Context) (record step.ConfigMap, err error) {
	if m.db.Commands.Status == nil {
		return record, nil
	}
	err = m.env.Until(ctx, func() error {
		record, err = step.ReadConfigMap(ctx, m.env.Kube, recordRef(m.db))
		return err
	})
	return record, err
}

// recordMigration changes the digest before the work starts, so that no kill can
// lose the restart. Before is the record as it was when status was first asked.
func (m *commands) recordMigration(ctx context.Context, before step.ConfigMap) error {
	images, err := m.commandImages(ctx)
	if err != nil {
		return err
	}
	return m.env.Until(ctx, func() error {
		record, err := m.readRecord(ctx)
		if err != nil {
			return err
		}
		// This run, or one beside it, has recorded the same migration. A second revision could mean a second restart.
		joined := strings.Join(images, " ")
		if record.Data[revisionKey] != before.Data[revisionKey] && record.Data[revisionKey] != "" && record.Data[imagesKey] == joined {
			return nil
		}
		data := map[string]string{}
		maps.Copy(data, record.Data)
		data[revisionKey], data[imagesKey] = strings.ToLower(rand.Text()), joined
		return record.Write(ctx, m.env.Kube, data)
	})
}
