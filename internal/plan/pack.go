package plan

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
)

const (
	// packFiles bounds a pack of tiny files, which a surveyor must still account for one by one.
	packFiles = 200
	// A shared pack is read from the cache for a quarter of what a private one of the same size
	// costs over a task, so it pays while the agent needs at least a quarter of it.
	shareFactor = 4
	// keyFileBytes is what the overview agents of a large target start with.
	keyFileBytes = 48 << 10
)

var keyFile = regexp.MustCompile(`(?i)^(readme|dockerfile|(docker-)?compose|go\.mod|package\.json|pyproject|requirements|cargo\.toml|pom\.xml|build\.gradle|gemfile$|composer\.json|(main|app|server|routes?|urls)\.)`)

// size is what files take in a prompt, with their line numbers and headings.
func (p *planner) size(files ...string) int {
	total := 0
	for _, name := range files {
		file, _ := p.snap.File(name)
		total += int(file.Size) + 5*file.Lines + len(name) + 40
	}
	return total
}

// makePacks cuts sorted files into packs. A target that fits one pack gets one. Otherwise packs
// are half the limit, and end with a directory where they can.
func (p *planner) makePacks(files []string, survey map[string]bool) {
	limit := p.PackBytes
	if p.size(files...) > limit || len(files) > packFiles {
		limit /= 2
	}
	var pack *Pack
	used := 0
	for i, file := range files {
		size := p.size(file)
		newDirectory := i > 0 && subsystem(file) != subsystem(files[i-1])
		if pack == nil || used+size > limit || len(pack.Files) == packFiles || limit < p.PackBytes && newDirectory && used > limit*2/3 {
			pack, used = &Pack{}, 0
			p.Packs = append(p.Packs, pack)
		}
		pack.Files = append(pack.Files, file)
		used += size
		if survey[file] {
			pack.Survey = append(pack.Survey, file)
		}
	}
	p.indexPacks()
}

// orderPacks puts first what reconnaissance found most exposed.
func (p *planner) orderPacks() {
	exposure := func(pack *Pack) int {
		for i, dir := range p.Overview.Exposed {
			prefix := strings.Trim(dir, "/") + "/"
			if slices.ContainsFunc(pack.Files, func(f string) bool { return strings.HasPrefix(f+"/", prefix) }) {
				return i
			}
		}
		return len(p.Overview.Exposed)
	}
	order := map[*Pack]int{}
	for _, pack := range p.Packs {
		order[pack] = exposure(pack)
	}
	slices.SortStableFunc(p.Packs, func(a, b *Pack) int { return cmp.Compare(order[a], order[b]) })
	p.indexPacks()
}

// packFor returns the files to open a conversation with: the shared pack of the first needed file
// where that is cheaper, and otherwise as many of the needed files as fit.
func (p *planner) packFor(needed []string) []string {
	if len(needed) == 0 {
		return nil
	}
	if home := p.packOf[needed[0]]; home > 0 {
		shared := p.Packs[home-1].Files
		inside := only(needed, func(f string) bool { return p.packOf[f] == home })
		if size := p.size(shared...); size <= p.PackBytes && size <= shareFactor*p.size(inside...) {
			return shared
		}
	}
	return p.fit(needed, p.PackBytes)
}

// fit returns, sorted, the earliest files that exist and fit in limit together.
func (p *planner) fit(files []string, limit int) []string {
	var pack []string
	for _, file := range files {
		if _, ok := p.snap.File(file); ok && p.size(file) <= limit {
			pack = append(pack, file)
			limit -= p.size(file)
		}
	}
	slices.Sort(pack)
	return pack
}

// keyFiles returns the manifests and likely entry points nearest the root.
func (p *planner) keyFiles() []string {
	var files []string
	for _, file := range p.snap.Files {
		if keyFile.MatchString(path.Base(file.Path)) && (p.scope.hunts(file.Path) || !strings.Contains(file.Path, "/")) {
			files = append(files, file.Path)
		}
	}
	slices.SortStableFunc(files, func(a, b string) int { return strings.Count(a, "/") - strings.Count(b, "/") })
	return p.fit(files, min(keyFileBytes, p.PackBytes))
}

// subsystem is the first two directories of a path.
func subsystem(file string) string {
	dirs := strings.Split(path.Dir(file), "/")
	if dirs[0] == "." {
		return "(root)"
	}
	return strings.Join(dirs[:min(2, len(dirs))], "/")
}
