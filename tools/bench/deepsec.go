package main

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/auditfleet/auditfleet/e2e/testbed"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

const (
	leastNode = 22
	// usualBatch is deepsec's default number of files for one agent.
	usualBatch = 5
)

// deepsec runs `deepsec scan` and `deepsec process` with the Pi backend. By default it sends source to
// a hosted gateway, so it gets no network, and nothing of the caller's environment.
type deepsec struct{ node, program string }

// newDeepsec isolates the whole benchmark, because the simulator must share deepsec's network.
func newDeepsec(program string) (d deepsec, err error) {
	if err := isolate(); err != nil {
		return d, err
	}
	if d.program, err = filepath.Abs(program); err != nil {
		return d, err
	}
	if _, err := os.Stat(d.program); err != nil {
		return d, fmt.Errorf("-deepsec takes the path of node_modules/.bin/deepsec: %w", err)
	}
	node, major := exec.Command("node", "--version"), 0
	version, err := node.Output()
	if err == nil {
		_, err = fmt.Sscanf(string(version), "v%d", &major)
	}
	if err != nil {
		return d, fmt.Errorf("deepsec needs node on the PATH: %w", err)
	}
	if d.node = node.Path; major < leastNode {
		return d, fmt.Errorf("%s is version %d: put node %d or later first on the PATH", d.node, major, leastNode)
	}
	return d, nil
}

func (deepsec) name() string { return "deepsec" }

func (deepsec) numerous(sim.Conversation) bool { return true }

func (d deepsec) prepare(b *testbed.Bed, j job) entry {
	if j.workers > 1 {
		b.T.Skipf("it runs as one process")
	}
	// It withdraws its tools before a batch's last question. Signed reasoning would make that an invalid
	// request, which it is not for the model named here. Signatures are not billed.
	b.Sim.Update(func(o *sim.Options) { o.NoThinking = true })
	b.Env = []string{"HOME=" + b.T.TempDir(), "PI_OFFLINE=1", "MOCK_KEY=" + testbed.Key}
	model, batch := &reviewer{turns: j.turns}, usualBatch
	if j.crowded {
		batch = 1
	}
	b.T.Cleanup(func() {
		if problem := model.problem.Load(); problem != nil {
			b.T.Errorf("the simulated model does not fit this version of deepsec: %s", *problem)
		}
	})
	return entry{brain: model.answer, kept: func() int64 { return saved(b, model) }, start: func() audit {
		d.scan(b, j)
		p := b.Exec(d.node, d.program, "process", "--project-id", "p", "--agent", "pi", "--model", "anthropic/claude-sonnet-4-6",
			"--ai-provider", "anthropic", "--ai-base-url", b.SimURL, "--ai-api-key-env", "MOCK_KEY",
			"--batch-size", fmt.Sprint(batch), "--concurrency", fmt.Sprint(j.agents))
		return audit{command: p, workers: []*testbed.Process{p}}
	}}
}

// records is where deepsec stores what it knows of each file.
func records(b *testbed.Bed) string { return b.Path("data", "p", "files") }

// saved counts the turns of the batches whose review is on disk. An answer alone does not count,
// because deepsec may discard it and start the batch again.
func saved(b *testbed.Bed, model *reviewer) (total int64) {
	for file, turns := range model.answered.Range {
		var record struct{ Status string }
		data, err := os.ReadFile(filepath.Join(records(b), file.(string)+".json"))
		if err == nil {
			err = json.Unmarshal(data, &record)
		}
		if err != nil {
			b.T.Fatal(err)
		}
		if record.Status == "analyzed" {
			total += int64(turns.(int))
		}
	}
	return total
}

// scan has deepsec choose its files. Figures for a part of them would not compare.
func (d deepsec) scan(b *testbed.Bed, j job) {
	b.Exec(d.node, d.program, "scan", "--project-id", "p", "--root", j.repo).Wait().Expect(0)
	chosen := 0
	err := filepath.WalkDir(records(b), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			chosen++
		}
		return err
	})
	if err != nil && !os.IsNotExist(err) {
		b.T.Fatal(err)
	}
	if chosen != j.files {
		b.T.Skipf("its patterns choose %d of the %d files", chosen, j.files)
	}
}
