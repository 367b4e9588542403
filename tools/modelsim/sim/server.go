package sim

import (
	"bytes"
	"context"
	"fmt"
	"hash/maphash"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"
)

const (
	maxBody         = 32 << 20
	maxOutputTokens = 128_000
)

// protocol is one wire format.
type protocol interface {
	limitRules
	parse(*request)
	errorBody(rejection) (status int, body obj)
	// whole is a reply that is not streamed.
	whole(*reply) obj
	// events opens with two that announce the reply.
	events(*request, *reply) []event
	// streamError ends a stream that suffers FaultStreamError or FaultFailed.
	streamError(*reply, Fault) event
}

// Server is the simulator. It serves any path that ends in /messages,
// /responses or /chat/completions, and its Stats as JSON at /stats.
type Server struct {
	lifter  lifter
	buffers sync.Pool

	mu       sync.Mutex
	options  Options
	stats    Stats
	running  int64
	cache    promptCache
	limiters map[string]*limiter
	seen     map[cacheKey]history
	// windowEnd and windowUsed describe the current usage window.
	windowEnd  time.Time
	windowUsed int64
}

// history is what has become of one request's attempts.
type history struct {
	attempts uint64
	served   bool
}

// New returns a simulator with an empty cache and bill.
func New(o Options) *Server {
	return &Server{
		lifter:   lifter{seed: maphash.MakeSeed(), known: map[uint64]text{}},
		buffers:  sync.Pool{New: func() any { return new(bytes.Buffer) }},
		options:  o.withDefaults(),
		stats:    Stats{Teams: map[string]Bill{}},
		cache:    promptCache{entries: map[cacheKey]cacheEntry{}},
		limiters: map[string]*limiter{},
		seen:     map[cacheKey]history{},
	}
}

// Update changes the options for requests that arrive from now on. The
// function must not call the Server.
func (s *Server) Update(change func(*Options)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.options)
	s.options = s.options.withDefaults()
}

// Stats counts a reply before its last event is sent, so a client that has
// its reply always finds it here.
func (s *Server) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	stats := s.stats
	stats.Teams = maps.Clone(stats.Teams)
	return stats
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	post := func(suffix string) bool { return r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, suffix) }
	switch {
	case r.Method == http.MethodGet && r.URL.Path == "/stats":
		writeJSON(w, http.StatusOK, s.Stats())
	case post("/messages"):
		s.serve(w, r, messages{})
	case post("/responses"):
		s.serve(w, r, responses{})
	case post("/chat/completions"):
		s.serve(w, r, chat{})
	default:
		status, body := anthropicError(rejection{kind: noModel, message: "POST /v1/messages, /v1/responses or /v1/chat/completions, or GET /stats"})
		writeJSON(w, status, body)
	}
}

// call is one attempt on its way through the server.
type call struct {
	options  Options
	protocol protocol
	request  *request
	team     string
	started  time.Time
	fault    Fault
	// prompt, longWrites and hit come from the cache.
	prompt     Tokens
	longWrites int64
	hit        int
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request, p protocol) {
	c := &call{protocol: p, team: r.Header.Get("X-Team")}
	id := s.enter(c)
	defer s.leave()
	w.Header().Set("Request-Id", id)
	w.Header().Set("X-Request-Id", id)

	rejected := s.read(c, r)
	if rejected = s.admit(c, rejected, w.Header()); rejected != nil {
		setRetryAfter(w.Header(), rejected.wait)
		status, body := p.errorBody(*rejected)
		writeJSON(w, status, body)
		return
	}
	if c.fault == FaultHangUp {
		panic(http.ErrAbortHandler)
	}
	reply := c.compose()
	s.bill(c, reply)
	if pause(r.Context(), c.options.Latency) {
		s.respond(r.Context(), w, c, reply)
	}
}

func (s *Server) enter(c *call) (requestID string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c.options = s.options
	s.running++
	s.stats.Requests++
	s.stats.PeakConcurrency = max(s.stats.PeakConcurrency, s.running)
	return fmt.Sprintf("req_%d", s.stats.Requests)
}

func (s *Server) leave() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running--
}

func (s *Server) read(c *call, r *http.Request) *rejection {
	if r.ContentLength > maxBody {
		return &rejection{kind: tooLarge}
	}
	buf := s.buffers.Get().(*bytes.Buffer)
	defer s.buffers.Put(buf)
	buf.Reset()
	buf.Grow(int(max(r.ContentLength, 0)) + bytes.MinRead)
	if _, err := buf.ReadFrom(http.MaxBytesReader(nil, r.Body, maxBody)); err != nil {
		return &rejection{kind: tooLarge} // Or the client has gone, and reads no answer.
	}
	if c.options.OnRequest != nil {
		c.options.OnRequest(r, buf.Bytes())
	}
	doc, err := s.lifter.parse(buf.Bytes())
	if err == nil {
		c.request = &request{doc: doc, stream: doc.root.Get("stream").Bool(), conv: Conversation{Model: doc.root.Get("model").Str}}
		c.protocol.parse(c.request)
		err = c.request.finish()
	}
	if err != nil {
		return &rejection{kind: invalid, message: err.Error()}
	}
	return nil
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(marshal(body)) // A client that has gone needs no answer.
}

// pause reports whether the client is still there afterwards.
func pause(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
