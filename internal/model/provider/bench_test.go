package provider

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/auditfleet/auditfleet/internal/model"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

// midConversation is a request with a 400 KB prefix and eight turns that each
// read 8 KB, and the simulator's response to it.
func midConversation(b *testing.B, name string) (model.Request, []byte) {
	var response []byte
	s, req := sim.New(sim.Options{Brain: reader(2)}), newRequest(400_000)
	var mu sync.Mutex
	c := connect(b, model.Endpoint{Model: name}, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		rec := httptest.NewRecorder()
		s.ServeHTTP(rec, r)
		response = bytes.Clone(rec.Body.Bytes())
		_, _ = w.Write(response)
	}))
	for range 8 {
		req.Turns = append(req.Turns, answer(b, send(b, c, req), strings.Repeat("12\treturn \"a line\"\n", 210), ""))
	}
	mu.Lock()
	defer mu.Unlock()
	return req, response
}

func cpuTime() time.Duration {
	var u syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &u)
	return time.Duration(u.Utime.Nano() + u.Stime.Nano())
}

// BenchmarkTurn counts the server's work too: a canned response shows the
// client's cost, and the simulator adds its own.
func BenchmarkTurn(b *testing.B) {
	for _, name := range []string{claude, gpt, local} {
		req, response := midConversation(b, name)
		for server, h := range map[string]http.Handler{
			"simulator": sim.New(sim.Options{Brain: reader(2)}),
			"canned": http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				_, _ = w.Write(response)
			}),
		} {
			b.Run(fmt.Sprint(server, "/", name), func(b *testing.B) {
				c, start := connect(b, model.Endpoint{Model: name}, h), cpuTime()
				b.ReportAllocs()
				for b.Loop() {
					send(b, c, req)
				}
				b.ReportMetric((cpuTime()-start).Seconds()*1000/float64(b.N), "cpu-ms/op")
			})
		}
	}
}

// BenchmarkWaitingAgents holds 1,000 calls open, and counts both ends of each.
func BenchmarkWaitingAgents(b *testing.B) {
	const agents = 1000
	req, _ := midConversation(b, claude)
	live := func() float64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return float64(m.HeapAlloc + m.StackInuse)
	}
	var arrived, ended sync.WaitGroup
	c := connect(b, model.Endpoint{Model: claude}, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		arrived.Done()
		<-r.Context().Done()
	}))
	for b.Loop() {
		ctx, cancel := context.WithCancel(b.Context())
		before := live()
		arrived.Add(agents)
		for range agents {
			ended.Go(func() { _, _ = c.Send(ctx, req) })
		}
		arrived.Wait()
		b.ReportMetric((live()-before)/agents/1024, "KiB/agent")
		cancel()
		ended.Wait()
	}
}
