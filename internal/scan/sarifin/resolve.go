package sarifin

import (
	"path"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/snapshot"
)

// resolver maps the paths of the machine where a tool ran onto a snapshot.
type resolver struct {
	snap    *snapshot.Snapshot
	omitted map[string]string
	// endings has, for each trailing part of a path, its file, or "" if several files end so.
	endings map[string]string
	// votes counts the log's paths that name a file if the repository's root is a given folder.
	votes map[string]int
}

func newResolver(snap *snapshot.Snapshot, results []Result) *resolver {
	r := &resolver{snap: snap, omitted: map[string]string{}, endings: map[string]string{}, votes: map[string]int{}}
	for _, o := range snap.Omitted {
		r.omitted[o.Path] = o.Reason
	}
	for _, f := range snap.Files {
		for _, ending := range endings(f.Path) {
			if _, taken := r.endings[ending]; taken {
				r.endings[ending] = ""
			} else {
				r.endings[ending] = f.Path
			}
		}
	}
	seen := map[string]bool{}
	for _, res := range results {
		for _, p := range res.Places {
			if full := path.Join(p.Base, p.Path); !seen[full] {
				seen[full] = true
				for _, root := range r.roots(full) {
					r.votes[root]++
				}
			}
		}
	}
	return r
}

// endings returns the path, and then what is left as each leading folder is dropped.
func endings(file string) (list []string) {
	for more := true; more; _, file, more = strings.Cut(file, "/") {
		list = append(list, file)
	}
	return list
}

func (r *resolver) known(file string) bool {
	_, ok := r.snap.File(file)
	return ok || r.omitted[file] != ""
}

// foreign are folders whose files are someone else's, however much a name resembles one of ours.
var foreign = []string{"node_modules", "site-packages", "dist-packages", "vendor"}

// roots returns each leading part of the path that leaves a file of the repository.
func (r *resolver) roots(full string) (roots []string) {
	for _, ending := range endings(full) {
		// Of a relative path, a bare name is too little: dist/index.js is not index.js.
		if r.known(ending) && (isAbsolute(full) || strings.Contains(ending, "/")) {
			roots = append(roots, strings.TrimSuffix(full, ending))
		}
		if folder, _, _ := strings.Cut(ending, "/"); slices.Contains(foreign, folder) {
			break
		}
	}
	return roots
}

const ambiguous = "the path fits several files: have the scanner write paths from the repository's root"

// resolve returns the one file that the location can mean, or else the problem.
func (r *resolver) resolve(p Location) (file, problem string) {
	if strings.Contains(p.Path, "://") {
		return "", "it is an address, not a file"
	}
	file, problem = r.find(p)
	if reason := r.omitted[file]; reason != "" {
		return "", "the file is not in the snapshot: " + reason
	}
	return file, problem
}

func (r *resolver) find(p Location) (file, problem string) {
	full := path.Join(p.Base, p.Path)
	if r.known(full) {
		return full, ""
	}
	// The tool ran above the repository, or wrote absolute paths. The root that explains most of them wins.
	if roots := r.roots(full); len(roots) > 0 {
		slices.SortStableFunc(roots, func(a, b string) int { return r.votes[b] - r.votes[a] })
		switch {
		case len(roots) == 1 || r.votes[roots[0]] > r.votes[roots[1]]:
			return strings.TrimPrefix(full, roots[0]), ""
		case r.known(p.Path): // the log's own base settles it
			return p.Path, ""
		}
		return "", ambiguous
	}
	// The tool ran in a folder of the repository.
	switch file, ok := r.endings[p.Path]; {
	case !ok:
		return "", "no such file in the snapshot"
	case file == "":
		return "", ambiguous
	default:
		return file, ""
	}
}
