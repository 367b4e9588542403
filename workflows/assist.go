package workflows

import "go.temporal.io/sdk/worker"

func registerAssistance(worker.WorkflowRegistry) {}
