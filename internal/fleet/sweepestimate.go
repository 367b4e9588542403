package fleet

import (
	"context"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fault"
)

const (
	// An estimate fetches and scans each repository, so a page is short enough for one request.
	estimatesPerPage = 20
	estimatesAtOnce  = 4
	// estimateListing is how long an estimate waits for the hosts' listings.
	estimateListing = 30 * time.Second
)

// SweepEstimateOrder asks for one page of a sweep's estimate.
type SweepEstimateOrder struct {
	Name  string `json:"name"`
	After string `json:"after,omitempty"`
}

// ItemEstimate is what one repository would cost in a sweep, unless it has a Problem.
type ItemEstimate struct {
	Estimate
	Team    string `json:"team"`
	Problem string `json:"problem,omitempty"`
}

// EstimateSweep estimates the next few of a sweep's repositories. It calls no model.
func (s *Service) EstimateSweep(ctx context.Context, who access.Principal, order SweepEstimateOrder) (Page[ItemEstimate], error) {
	var page Page[ItemEstimate]
	err := who.Require(access.Administer)
	if err == nil && order.After == "" {
		err = s.SyncRepos(ctx, estimateListing)
	}
	if err != nil {
		return page, err
	}
	items, err := s.SweepOrder(ctx, order.Name)
	if err != nil {
		return page, err
	}
	items = slices.DeleteFunc(items, func(item catalog.SweepItem) bool { return item.Repo <= order.After })
	slices.SortFunc(items, func(a, b catalog.SweepItem) int { return strings.Compare(a.Repo, b.Repo) })
	if len(items) > estimatesPerPage {
		items, page.Next = items[:estimatesPerPage], items[estimatesPerPage-1].Repo
	}
	page.Items = make([]ItemEstimate, len(items))
	var group errgroup.Group
	group.SetLimit(estimatesAtOnce)
	for i, item := range items {
		group.Go(func() (err error) {
			page.Items[i], err = s.estimateItem(ctx, item)
			return err
		})
	}
	return page, group.Wait()
}

func (s *Service) estimateItem(ctx context.Context, item catalog.SweepItem) (ItemEstimate, error) {
	e := ItemEstimate{Team: item.Team}
	request, err := s.FleetRequest(ctx, item.Repo, item.Profile)
	if err == nil && item.Profile != contract.ProfileScan {
		e.Estimate, err = s.estimate(ctx, request, nil)
	}
	if e.Repo, e.Profile = item.RepoName, item.Profile; fault.KindOf(err) != "" {
		e.Problem, err = contract.Plain(err.Error()), nil
	}
	return e, err
}
