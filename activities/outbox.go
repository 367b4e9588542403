package activities

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/config"
	"github.com/auditfleet/auditfleet/internal/notify"
)

const (
	// noticeLease is longer than one attempt may take.
	noticeLease = time.Minute
	// The wait after a failed attempt doubles from the first to the second, until noticeLife has passed.
	firstRetry, slowestRetry = 2 * time.Second, time.Hour
	noticeLife               = 3 * 24 * time.Hour
)

// receiverID stays the same when a receiver's filters or its place in the file change.
func receiverID(receiver config.Notification) string {
	return audit.Digest(config.Notification{Webhook: receiver.Webhook, Slack: receiver.Slack})
}

// Notify puts an event in the outbox of every receiver that wants it, once for each kind and ID.
// The event's Link is a path of the dashboard, and repo the id of its repository if it has one.
func (d *Deps) Notify(ctx context.Context, repo string, event notify.Event) error {
	cfg := d.Config()
	event.ID, event.Time = string(event.Kind)+"-"+event.ID, time.Now().UTC()
	if event.Link = cfg.PublicURL + event.Link; cfg.PublicURL == "" {
		event.Link = ""
	}
	data, err := json.Marshal(event)
	if err != nil {
		return err
	}
	var notices []catalog.Notice
	for _, receiver := range cfg.Notifications {
		if notify.Wants(receiver, event) {
			notices = append(notices, catalog.Notice{ID: event.ID, Receiver: receiverID(receiver), Repo: repo, Event: data})
		}
	}
	return d.Catalog.PostNotices(ctx, notices)
}

// DeliverNotices sends the notices that are due. A crash can repeat one, under the same id.
func (d *Deps) DeliverNotices(ctx context.Context) error {
	for {
		notice, err := d.Catalog.TakeNotice(ctx, noticeLease)
		if errors.Is(err, catalog.ErrNotFound) {
			return nil
		}
		if err == nil {
			err = d.deliverNotice(ctx, notice)
		}
		if err != nil {
			return err
		}
	}
}

func (d *Deps) deliverNotice(ctx context.Context, notice catalog.Notice) error {
	receivers := d.Config().Notifications
	i := slices.IndexFunc(receivers, func(r config.Notification) bool { return receiverID(r) == notice.Receiver })
	if i < 0 {
		return d.Catalog.RescheduleNotice(ctx, notice, time.Time{}, "the receiver is no longer configured")
	}
	var event notify.Event
	err := json.Unmarshal(notice.Event, &event)
	if err == nil {
		err = notify.Send(ctx, receivers[i], d.Getenv, event)
	}
	var failure *notify.Error
	switch {
	case err == nil:
		return d.Catalog.RescheduleNotice(ctx, notice, time.Time{}, "")
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.As(err, &failure) && failure.Retryable && time.Since(notice.Created.Time) < noticeLife:
		wait := min(slowestRetry, max(failure.RetryAfter, firstRetry<<min(notice.Attempts-1, 20)))
		d.Logger.Warn("a notification failed, and will be tried again", "event", notice.ID, "wait", wait, "error", err)
		return d.Catalog.RescheduleNotice(ctx, notice, time.Now().Add(wait), err.Error())
	}
	d.Logger.Error("a notification is given up", "event", notice.ID, "error", err)
	return d.Catalog.RescheduleNotice(ctx, notice, time.Time{}, err.Error())
}
