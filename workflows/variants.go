package workflows

import "go.temporal.io/sdk/worker"

func registerVariants(worker.WorkflowRegistry) {}
