package api

import (
	"net/http"
	"reflect"

	"github.com/auditfleet/auditfleet/activities"
	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/fleet"
)

// BackupPath answers a POST with a backup. It is no GET, so that it enters the audit log.
const BackupPath = "/backup"

// Reindex rebuilds the run index.
var Reindex = Operation[fleet.None, activities.Reindexed]{http.MethodPost, "/reindex",
	"Rebuild the run index and its findings from the object store", (*fleet.Service).Reindex}

func operatorRoutes() []Route {
	const mediaType = "application/zstd"
	return []Route{Reindex.Route(), {
		Method: http.MethodPost, Path: BackupPath, Summary: "Back up the embedded stores; on the private socket only",
		In: reflect.TypeFor[fleet.None](), Produces: mediaType,
		Serve: func(s *fleet.Service, who access.Principal, w http.ResponseWriter, r *http.Request) error {
			w.Header().Set("Content-Type", mediaType)
			return s.Backup(r.Context(), who, w)
		},
	}}
}
