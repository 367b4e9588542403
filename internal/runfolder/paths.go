package runfolder

import "github.com/auditfleet/auditfleet/internal/contract"

func mapped[T any](items []T, f func(T) T) []T {
	if items == nil {
		return nil
	}
	out := make([]T, len(items))
	for i, item := range items {
		out[i] = f(item)
	}
	return out
}

// unitPaths returns a copy of the unit with f applied to each path of the repository.
func unitPaths(u contract.Unit, f func(string) string) contract.Unit {
	assignment := func(a contract.Assignment) contract.Assignment {
		a.ReviewedPaths = mapped(a.ReviewedPaths, f)
		a.LocalChecks = mapped(a.LocalChecks, func(c contract.Check) contract.Check {
			c.ReviewedPaths = mapped(c.ReviewedPaths, f)
			return c
		})
		return a
	}
	u.StartingPaths, u.Assignment = mapped(u.StartingPaths, f), assignment(u.Assignment)
	u.Attempts = mapped(u.Attempts, func(a contract.Attempt) contract.Attempt {
		a.Assignment = assignment(a.Assignment)
		return a
	})
	return u
}

// recordPaths returns a copy of the record with f applied to each path of the repository.
func recordPaths(r contract.Record, f func(string) string) contract.Record {
	r.Trace = mapped(r.Trace, func(s contract.TraceStep) contract.TraceStep { s.File = f(s.File); return s })
	r.Evidence = mapped(r.Evidence, func(e contract.Evidence) contract.Evidence { e.File = f(e.File); return e })
	if r.Remediation != nil {
		fix := *r.Remediation
		fix.CodeChanges = mapped(fix.CodeChanges, func(c contract.CodeChange) contract.CodeChange { c.FileName = f(c.FileName); return c })
		r.Remediation = &fix
	}
	return r
}
