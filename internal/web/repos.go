package web

import (
	"cmp"
	"net/url"

	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fleet"
)

// repoRow is a repository with what is open in it.
type repoRow struct {
	fleet.Repo
	Open catalog.RepoTally
}

// Mark says "nothing found" only of a repository that was examined in full.
func (r repoRow) Mark() mark {
	switch {
	case r.Coverage != catalog.FullyExamined:
		return coverageMarks[r.Coverage]
	case r.Open.Findings+r.Open.Leads+r.Open.Dismissed == 0:
		return nothingFound
	}
	return somethingFound
}

// Counted reports whether a count of findings means anything here.
func (r repoRow) Counted() bool {
	return r.Coverage == catalog.FullyExamined || r.Open.Findings+r.Open.Leads > 0
}

func (s *site) repoRows(v visit, repos ...fleet.Repo) ([]repoRow, error) {
	tallies, err := s.fleet.RepoTallies(v.Context(), v.who, fleet.TallyQuery{Repos: mapped(repos, func(r fleet.Repo) string { return r.ID })})
	return mapped(repos, func(r fleet.Repo) repoRow { return repoRow{r, tallies[r.ID]} }), err
}

func reposLink(coverage catalog.Coverage, team string) string {
	return address("/repos", url.Values{"coverage": {string(coverage)}, "team": {team}})
}

type reposView struct {
	fleet.RepoPage
	Rows             []repoRow
	Teams, Coverages []option
}

func (s *site) repos(v visit) (page, error) {
	query := fleet.RepoQuery{Limit: rows}
	if err := v.query(&query); err != nil {
		return page{}, err
	}
	list, err := s.fleet.ListRepos(v.Context(), v.who, query)
	if err != nil {
		return page{}, err
	}
	view := reposView{RepoPage: list, Coverages: mapped(catalog.Coverages, func(c catalog.Coverage) option {
		return option{Value: string(c), Label: coverageMarks[c].Label}
	})}
	if view.Rows, err = s.repoRows(v, list.Items...); err != nil {
		return page{}, err
	}
	view.Teams = s.teamOptions(v)
	return page{Template: "repos", Title: "Repositories", Section: "/repos", Data: view}, nil
}

type repoView struct {
	repoRow
	Map             *mapView
	Findings, Leads []catalog.Finding
	Runs            []fleet.Run
}

func (s *site) repo(v visit) (page, error) {
	ctx := v.Context()
	repo, err := s.fleet.GetRepo(ctx, v.who, fleet.RepoRef{ID: v.PathValue("id")})
	if err != nil {
		return page{}, err
	}
	row, errRow := s.repoRows(v, repo)
	findings, errFindings := s.fleet.ListFindings(ctx, v.who, fleet.FindingQuery{Repo: repo.ID, Verdict: string(contract.Confirmed), Limit: glance})
	leads, errLeads := s.fleet.ListFindings(ctx, v.who, fleet.FindingQuery{Repo: repo.ID, Verdict: string(contract.NeedsValidation), Limit: glance})
	runs, errRuns := s.fleet.ListRuns(ctx, v.who, fleet.RunQuery{Repo: repo.ID, Limit: glance})
	view := repoView{repoRow: row[0], Findings: findings.Items, Leads: leads.Items, Runs: runs.Items}
	if repo.LastRun != "" {
		view.Map, err = s.mapOf(v, repo.ID, repo.LastRun)
	}
	return page{Template: "repo", Title: repo.Name, Section: "/repos", Live: liveWhile(runs.Items...), Data: view}, cmp.Or(errRow, errFindings, errLeads, errRuns, err)
}
