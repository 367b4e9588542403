// Package notify delivers events to a signed webhook or to Slack.
//
// An event has links and counts, and no field that could hold a finding's
// detail. Send makes one attempt: keeping events and retrying is the caller's job.
package notify

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/auditfleet/auditfleet/internal/config"
	"github.com/auditfleet/auditfleet/internal/contract"
)

// Format is the version of a webhook's body.
const Format = 1

// Kind says what happened.
type Kind string

// The kinds of event, each with what its Count is.
const (
	NewFinding     Kind = "new_finding"     // findings
	UrgentLead     Kind = "urgent_lead"     // leads
	RunStuck       Kind = "run_stuck"       // unused
	RunIncomplete  Kind = "run_incomplete"  // unused
	QuotaThreshold Kind = "quota_threshold" // percent used
	SweepEnded     Kind = "sweep_ended"     // repositories
)

// Event is one notification.
type Event struct {
	// ID is the same in every attempt, so that a receiver can drop repeats.
	ID   string `json:"id"`
	Kind Kind   `json:"kind"`
	// Team is empty for an event of the whole organisation.
	Team string `json:"team,omitempty"`
	// Repo is the repository's name.
	Repo  string    `json:"repo,omitempty"`
	Count int       `json:"count"`
	Link  string    `json:"link,omitempty"`
	Time  time.Time `json:"time"`
}

// Wants reports whether a target's filters let the event through.
func Wants(target config.Notification, e Event) bool {
	return (len(target.Events) == 0 || slices.Contains(target.Events, string(e.Kind))) &&
		(len(target.Teams) == 0 || slices.Contains(target.Teams, e.Team))
}

func (e Event) headline() string {
	switch e.Kind {
	case NewFinding:
		return counted(e.Count, "new finding", "new findings")
	case UrgentLead:
		return counted(e.Count, "urgent lead", "urgent leads")
	case RunStuck:
		return "A run is stuck"
	case RunIncomplete:
		return "A run ended incomplete"
	case QuotaThreshold:
		return fmt.Sprintf("%d%% of a quota is used", e.Count)
	case SweepEnded:
		return "A sweep of " + counted(e.Count, "repository", "repositories") + " ended"
	}
	return string(e.Kind)
}

func counted(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

type slackMessage struct {
	Text        string `json:"text"`
	Markup      bool   `json:"mrkdwn"`
	UnfurlLinks bool   `json:"unfurl_links"`
}

// slackEscaper covers the characters with which text could mention people or disguise a link.
var slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// slack has markup off, so that a name is shown as it is. Slack still links a bare URL.
func (e Event) slack() slackMessage {
	const longestName = 200
	text := "auditfleet: " + e.headline()
	if e.Repo != "" {
		text += " in " + contract.Clip(e.Repo, longestName)
	}
	if e.Team != "" {
		text += " (team " + contract.Clip(e.Team, longestName) + ")"
	}
	return slackMessage{Text: slackEscaper.Replace(strings.TrimSpace(contract.Plain(text) + "\n" + contract.Plain(e.Link)))}
}
