package sim

import (
	"maps"
	"math"
	"slices"
	"strings"
	"time"
)

const maxBreakpoints = 4

// cacheRules is how one family of models caches prompts.
type cacheRules struct {
	// field is the member that marks a breakpoint.
	field    string
	minimum  int64
	lookBack int
	// lifetime and longLifetime run from the start of the request that last
	// wrote or read the entry.
	lifetime, longLifetime time.Duration
}

var (
	claudeCache = cacheRules{"cache_control", 512, 20, 5 * time.Minute, time.Hour}
	gptCache    = cacheRules{"prompt_cache_breakpoint", 1024, math.MaxInt32, 30 * time.Minute, 12 * time.Hour}
	// automaticCache is a local server's: it keeps every prefix, free of charge.
	automaticCache = cacheRules{"", 16, 1, 30 * time.Minute, 30 * time.Minute}
)

func chatCache(model string) cacheRules {
	switch {
	case strings.Contains(model, "claude"):
		return claudeCache
	case strings.Contains(model, "gpt-"):
		return gptCache
	}
	return automaticCache
}

// placeBreakpoints adds the implicit breakpoints and applies the limit.
func (r *request) placeBreakpoints() {
	switch r.cache {
	case automaticCache:
		for i := range r.blocks {
			r.blocks[i].marked = true
		}
		return
	case gptCache:
		if r.doc.root.Get("prompt_cache_options.mode").Str != "explicit" {
			r.blocks[len(r.blocks)-1].marked = true
		}
	case claudeCache:
		r.mark(r.doc.root)
	}
	count := 0
	for i, b := range slices.Backward(r.blocks) {
		if !b.marked {
			continue
		}
		if count++; count > maxBreakpoints {
			r.blocks[i].marked = false // GPT writes only the latest four.
		}
	}
	if count > maxBreakpoints && r.cache == claudeCache {
		r.failf("a maximum of %d blocks with cache_control may be provided, found %d", maxBreakpoints, count)
	}
}

type cacheKey struct {
	scope string
	chain digest
}

type cacheEntry struct {
	used     time.Time
	lifetime time.Duration
}

func (e cacheEntry) live(now time.Time) bool { return now.Before(e.used.Add(e.lifetime)) }

type promptCache struct {
	entries map[cacheKey]cacheEntry
	// sweepAt is the size at which expired entries are next removed.
	sweepAt int
}

// lookUp splits the prompt into its kinds, and changes nothing. hit is the
// index of the last block read, or -1.
func (c *promptCache) lookUp(r *request, now time.Time) (t Tokens, longWrites int64, hit int) {
	hit = -1
	reach := len(r.blocks)
	for i, b := range slices.Backward(r.blocks) {
		if b.marked {
			reach = i - r.cache.lookBack + 1
		}
		if i >= reach && c.entries[cacheKey{r.cacheScope, b.chain}].live(now) {
			hit, t.CacheRead = i, b.tokens
			break
		}
	}
	for _, b := range r.blocks[hit+1:] {
		if b.marked && b.tokens >= r.cache.minimum && r.cache != automaticCache {
			t.CacheWrite = b.tokens - t.CacheRead
			if b.long {
				longWrites = t.CacheWrite
			}
		}
	}
	t.Input = r.last().tokens - t.CacheRead - t.CacheWrite
	return t, longWrites, hit
}

// store writes the request's breakpoints and refreshes the entry that it read.
func (c *promptCache) store(r *request, hit int, started time.Time) {
	for i, b := range r.blocks {
		if i != hit && (!b.marked || b.tokens < r.cache.minimum) {
			continue
		}
		key, lifetime := cacheKey{r.cacheScope, b.chain}, r.cache.lifetime
		if b.long {
			lifetime = r.cache.longLifetime
		}
		c.entries[key] = cacheEntry{started, max(lifetime, c.entries[key].lifetime)}
	}
	if len(c.entries) > c.sweepAt {
		maps.DeleteFunc(c.entries, func(_ cacheKey, e cacheEntry) bool { return !e.live(started) })
		c.sweepAt = 2 * len(c.entries)
	}
}
