package node

import (
	"cmp"
	"context"
	"errors"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"

	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/embedded/temporald"
	"github.com/auditfleet/auditfleet/workflows"
)

var errOrphaned = errors.New("its coordinator died")

// retryOrphans fails the activities that a killed coordinator left under way, so that Temporal
// retries them now and not after their heartbeat timeout. Only a sole coordinator that does not yet
// poll knows that nobody runs them. Errors are ignored: the timeout has the same effect.
func (n *Node) retryOrphans(ctx context.Context) {
	if !n.sole() {
		return
	}
	temporal, namespace := n.Service.Temporal, temporald.Namespace
	if settings := n.Config.Temporal; settings.Address != "" {
		namespace = cmp.Or(settings.Namespace, client.DefaultNamespace)
	}
	runs, _ := n.Service.Catalog.Runs(ctx, catalog.RunFilter{States: []catalog.RunState{catalog.Running, catalog.Paused, catalog.Cancelling}})
	for _, run := range runs {
		id := workflows.RunID(run.ID)
		workflow, _ := temporal.DescribeWorkflowExecution(ctx, id, "")
		for _, activity := range workflow.GetPendingActivities() {
			if activity.GetState() == enums.PENDING_ACTIVITY_STATE_STARTED {
				_ = temporal.CompleteActivityByID(ctx, namespace, id, "", activity.GetActivityId(), nil, errOrphaned)
			}
		}
	}
}
