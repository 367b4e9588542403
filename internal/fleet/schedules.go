package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/auditfleet/auditfleet/activities"
	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/config"
	"github.com/auditfleet/auditfleet/workflows"
)

// schedulePrefix marks the fleet's schedules in a namespace that may hold others.
const schedulePrefix = "auditfleet-sweep/"

// SyncSchedules makes Temporal's schedules those of the configuration.
func (s *Service) SyncSchedules(ctx context.Context) error {
	sweeps, schedules := s.Config().Sweeps, s.Temporal.ScheduleClient()
	var errs []error
	for name, sweep := range sweeps {
		if sweep.Schedule == "" {
			continue
		}
		if err := s.putSchedule(ctx, name, sweep); err != nil {
			errs = append(errs, fmt.Errorf("schedule the sweep %s: %w", name, err))
		}
	}
	list, err := schedules.List(ctx, client.ScheduleListOptions{})
	for err == nil && list.HasNext() {
		var entry *client.ScheduleListEntry
		if entry, err = list.Next(); err != nil {
			break
		}
		if name, ours := strings.CutPrefix(entry.ID, schedulePrefix); ours && sweeps[name].Schedule == "" {
			var gone *serviceerror.NotFound
			if err := schedules.GetHandle(ctx, entry.ID).Delete(ctx); !errors.As(err, &gone) {
				errs = append(errs, err)
			}
		}
	}
	return errors.Join(append(errs, err)...)
}

// putSchedule leaves alone a schedule that is right, because an update forgets the starts it has missed.
func (s *Service) putSchedule(ctx context.Context, name string, sweep config.Sweep) error {
	note := fmt.Sprintf("set from the fleet's configuration: %q in %s, catch-up %s, paused %t", sweep.Schedule, sweep.Timezone, sweep.CatchUp, sweep.Paused)
	options := client.ScheduleOptions{ID: schedulePrefix + name, Note: note, Paused: sweep.Paused,
		Spec:    client.ScheduleSpec{CronExpressions: []string{sweep.Schedule}, TimeZoneName: sweep.Timezone},
		Overlap: enums.SCHEDULE_OVERLAP_POLICY_SKIP, CatchupWindow: sweep.CatchUp,
		Action: &client.ScheduleWorkflowAction{ID: workflows.SweepID(name), Workflow: workflows.Sweep, TaskQueue: workflows.SweepQueue,
			Args: []any{activities.SweepStep{Name: name}}}}
	if _, err := s.Temporal.ScheduleClient().Create(ctx, options); !errors.Is(err, temporal.ErrScheduleAlreadyRunning) {
		return err
	}
	return s.Temporal.ScheduleClient().GetHandle(ctx, options.ID).Update(ctx, client.ScheduleUpdateOptions{
		DoUpdate: func(in client.ScheduleUpdateInput) (*client.ScheduleUpdate, error) {
			if state := in.Description.Schedule.State; state != nil && state.Note == note {
				return nil, temporal.ErrSkipScheduleUpdate
			}
			return &client.ScheduleUpdate{Schedule: &client.Schedule{Action: options.Action, Spec: &options.Spec,
				Policy: &client.SchedulePolicies{Overlap: options.Overlap, CatchupWindow: options.CatchupWindow},
				State:  &client.ScheduleState{Note: note, Paused: options.Paused}}}, nil
		}})
}

// Schedule is a sweep of the configuration.
type Schedule struct {
	Name string `json:"name"`
	// Cron is empty for a sweep that starts only on request.
	Cron     string `json:"cron,omitempty"`
	Timezone string `json:"timezone"`
	Profile  string `json:"profile,omitempty"`
	Paused   bool   `json:"paused,omitempty"`
	// Next is when Temporal will start it. It is absent if Temporal has no such plan, or does not say.
	Next time.Time `json:"next,omitzero"`
}

// describePatience keeps a page from waiting long for Temporal.
const describePatience = 3 * time.Second

// ListSchedules returns the configured sweeps, by name.
func (s *Service) ListSchedules(ctx context.Context, who access.Principal, _ None) (Page[Schedule], error) {
	page := Page[Schedule]{Items: []Schedule{}}
	if err := who.Require(access.Read); err != nil {
		return page, err
	}
	ctx, cancel := context.WithTimeout(ctx, describePatience)
	defer cancel()
	sweeps := s.Config().Sweeps
	for _, name := range slices.Sorted(maps.Keys(sweeps)) {
		sweep := sweeps[name]
		schedule := Schedule{Name: name, Cron: sweep.Schedule, Timezone: sweep.Timezone, Profile: sweep.Profile, Paused: sweep.Paused}
		if s.Serving && sweep.Schedule != "" && !sweep.Paused {
			described, err := s.Temporal.ScheduleClient().GetHandle(ctx, schedulePrefix+name).Describe(ctx)
			if err == nil && len(described.Info.NextActionTimes) > 0 {
				schedule.Next = described.Info.NextActionTimes[0]
			}
		}
		page.Items = append(page.Items, schedule)
	}
	return page, nil
}
