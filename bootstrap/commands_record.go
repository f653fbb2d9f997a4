package bootstrap

import (
	"cmp"
	"context"
	"crypto/rand"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/retry"
)

// migrationRecord is the ConfigMap that remembers that status asked for work,
// which status itself stops saying once the work is done. Its format is a promise to users.
type migrationRecord struct {
	Metadata metadata `json:"metadata"`
	Data     struct {
		// Revision is the schema's digest. A counter could repeat after the record was lost.
		Revision string `json:"revision"`
		// Images names the image that migrated, with a space between its names.
		Images string `json:"images"`
	} `json:"data"`
}

func (m *selfMigration) recordRef() ref.Ref {
	return ref.ConfigMap.Named("", cmp.Or(m.db.Commands.Record, childName(m.db.Commands.From, m.db.Name)))
}

// readRecord returns an empty record if there is none.
func (m *selfMigration) readRecord(ctx context.Context) (record migrationRecord, err error) {
	if m.db.Commands.Status == nil {
		return record, nil
	}
	err = retry.Until(ctx, m.report, func() error {
		obj, err := m.kube.Get(ctx, m.recordRef())
		if obj != nil {
			record, err = kube.Decode[migrationRecord](obj)
		}
		return err
	})
	return record, err
}

// recordMigration changes the digest before the work starts, so that no kill can
// lose the restart. Before is the record as it was when status was first asked.
func (m *selfMigration) recordMigration(ctx context.Context, before migrationRecord) error {
	images, err := m.commandImages(ctx)
	if err != nil {
		return err
	}
	return retry.Until(ctx, m.report, func() error {
		record, err := m.readRecord(ctx)
		if err != nil {
			return err
		}
		// This run, or one beside it, has recorded the same migration. A second revision could mean a second restart.
		joined := strings.Join(images, " ")
		if record.Data.Revision != before.Data.Revision && record.Data.Revision != "" && record.Data.Images == joined {
			return nil
		}
		record.Data.Revision, record.Data.Images = strings.ToLower(rand.Text()), joined
		if record.Metadata = (metadata{ResourceVersion: record.Metadata.ResourceVersion}); record.Metadata.ResourceVersion != "" {
			_, err = m.kube.Patch(ctx, m.recordRef(), types.MergePatchType, record)
			return err
		}
		record.Metadata.Labels = ownLabels()
		_, err = m.create(ctx, m.recordRef(), record)
		return err
	})
}
