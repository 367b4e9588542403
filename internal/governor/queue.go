package governor

import (
	"cmp"
	"container/heap"
)

// queue orders waiting calls: by standing, then fairly among teams, then
// oldest first. Every operation is O(log n).
type queue struct {
	classes [4]class
}

// class holds the calls of one standing. Teams share it by start-time fair
// queueing: the team that has had least, for its weight, goes next.
type class struct {
	teams  map[string]*team
	active indexedHeap[*team]
	clock  float64 // what the team last served had had
}

type team struct {
	calls  indexedHeap[*call]
	served float64
	index  int
}

func (q *queue) classOf(c *call) *class {
	rank := 0
	if !c.Running {
		rank += 2
	}
	if !c.Urgent {
		rank++
	}
	return &q.classes[rank]
}

func (q *queue) push(c *call) {
	cl := q.classOf(c)
	t := cl.teams[c.Team]
	if t == nil {
		if cl.teams == nil {
			cl.teams = map[string]*team{}
		}
		t = &team{}
		cl.teams[c.Team] = t
	}
	heap.Push(&t.calls, c)
	if len(t.calls) > 1 {
		heap.Fix(&cl.active, t.index)
		return
	}
	t.served = max(t.served, cl.clock) // idle time earns no credit
	heap.Push(&cl.active, t)
}

// head returns the next call, or nil.
func (q *queue) head() *call {
	for i := range q.classes {
		if active := q.classes[i].active; len(active) > 0 {
			return active[0].calls[0]
		}
	}
	return nil
}

// remove takes c out, and bills its team for share of the limit.
func (q *queue) remove(c *call, share float64) {
	cl := q.classOf(c)
	t := cl.teams[c.Team]
	heap.Remove(&t.calls, c.index)
	if share > 0 {
		cl.clock = cl.active[0].served
		t.served += share / float64(max(c.Weight, 1))
	}
	if len(t.calls) == 0 {
		heap.Remove(&cl.active, t.index)
	} else {
		heap.Fix(&cl.active, t.index)
	}
}

func (c *call) Compare(o *call) int {
	return cmp.Or(c.Since.Compare(o.Since), cmp.Compare(c.arrival, o.arrival))
}

func (t *team) Compare(o *team) int {
	return cmp.Or(cmp.Compare(t.served, o.served), t.calls[0].Compare(o.calls[0]))
}

func (c *call) SetIndex(i int) { c.index = i }
func (t *team) SetIndex(i int) { t.index = i }

// indexedHeap is a heap.Interface whose items know their place, or -1.
type indexedHeap[T interface {
	Compare(T) int
	SetIndex(int)
}] []T

func (h indexedHeap[T]) Len() int           { return len(h) }
func (h indexedHeap[T]) Less(i, j int) bool { return h[i].Compare(h[j]) < 0 }

func (h indexedHeap[T]) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].SetIndex(i)
	h[j].SetIndex(j)
}

func (h *indexedHeap[T]) Push(x any) {
	item := x.(T)
	item.SetIndex(len(*h))
	*h = append(*h, item)
}

func (h *indexedHeap[T]) Pop() any {
	last := len(*h) - 1
	item := (*h)[last]
	clear((*h)[last:])
	*h = (*h)[:last]
	item.SetIndex(-1)
	return item
}
