package brain

import (
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/auditfleet/auditfleet/internal/task"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

// readsPerTurn stays under the product's limit on calls.
const readsPerTurn = 20

var stoppedAt = regexp.MustCompile(`\[stopped at line \d+ of \d+; read on from (\d+)\]$`)

type readArguments struct {
	Path string `json:"path"`
	From int    `json:"from,omitempty"`
	To   int    `json:"to,omitempty"`
}

// view is what a conversation has shown the agent.
type view struct {
	Options
	task.Assignment
	task  string
	turns []sim.Turn
	// shown holds numbered lines by file, from the pack or from reading to the end. A file that
	// does not exist is there, and empty.
	shown map[string]string
	// next is where to read on in a file that is partly shown.
	next map[string]int
	// asked are the files that the read tool has answered for.
	asked map[string]bool
}

func newView(o Options, c sim.Conversation) (*view, error) {
	if len(c.Opening) == 0 {
		return nil, errors.New("no task")
	}
	v := &view{Options: o, task: c.Opening[len(c.Opening)-1], turns: c.Turns, shown: map[string]string{}, next: map[string]int{}, asked: map[string]bool{}}
	if pack, ok := strings.CutPrefix(c.Opening[0], "<source_pack>"); ok {
		v.noteFiles(pack)
	}
	for _, c := range v.calls("read") {
		v.noteRead(c)
	}
	return v, json.Unmarshal([]byte(between(v.task, "assignment")), &v.Assignment)
}

// noteFiles takes in numbered lines under file headings, and returns the paths.
func (v *view) noteFiles(text string) (paths []string) {
	for _, file := range strings.Split(text, "\nfile ")[1:] {
		quoted, lines, _ := strings.Cut(file, "\n")
		path, _ := strconv.Unquote(quoted)
		v.shown[path], paths = lines, append(paths, path)
	}
	return paths
}

func (v *view) calls(name string) []sim.Call {
	var calls []sim.Call
	for _, turn := range v.turns {
		for _, c := range turn.Calls {
			if c.Name == name && !strings.HasPrefix(c.Result, "Not run") {
				calls = append(calls, c)
			}
		}
	}
	return calls
}

func (v *view) noteRead(c sim.Call) {
	var args readArguments
	if json.Unmarshal([]byte(c.Arguments), &args) != nil {
		return
	}
	v.asked[args.Path] = true
	if args.To != 0 || v.whole(args.Path) {
		return
	}
	v.shown[args.Path] += c.Result + "\n"
	v.next[args.Path] = 0
	if match := stoppedAt.FindStringSubmatch(c.Result[max(0, len(c.Result)-100):]); match != nil {
		v.next[args.Path], _ = strconv.Atoi(match[1])
	}
}

func (v *view) whole(path string) bool {
	_, seen := v.shown[path]
	return seen && v.next[path] == 0
}

// unread returns the calls that show more of these files.
func (v *view) unread(paths []string) []sim.Call {
	var calls []sim.Call
	for _, path := range task.Union(paths) {
		if !v.whole(path) && len(calls) < readsPerTurn {
			calls = append(calls, call("read", readArguments{Path: path, From: v.next[path]}))
		}
	}
	return calls
}

var markerPattern = regexp.MustCompile(`SIM:(confirmed|needs_validation|rejected|unless=([\w./-]+))`)

// marker is a line that the simulator takes for a flaw.
type marker struct {
	task.Citation
	verdict, guard, text string
}

func (v *view) markers(path string) []marker {
	if !strings.Contains(v.shown[path], "SIM:") {
		return nil
	}
	var markers []marker
	for line := range strings.Lines(v.shown[path]) {
		number, text, _ := strings.Cut(line, "\t")
		n, _ := strconv.Atoi(number)
		if match := markerPattern.FindStringSubmatch(text); match != nil && n > 0 {
			markers = append(markers, marker{task.Citation{File: path, Line: n, Quote: match[0], Note: "the marked line"}, match[1], match[2], strings.TrimSpace(text)})
		}
	}
	return markers
}

func (v *view) markerAt(at task.Citation) (marker, bool) {
	markers := v.markers(at.File)
	if i := slices.IndexFunc(markers, func(m marker) bool { return m.Line == at.Line }); i >= 0 {
		return markers[i], true
	}
	return marker{}, false
}

// firstText cites the first line of a file that has any.
func (v *view) firstText(path string) []task.Citation {
	for line := range strings.Lines(v.shown[path]) {
		number, text, _ := strings.Cut(line, "\t")
		if n, _ := strconv.Atoi(number); n > 0 && len(strings.Fields(text)) > 0 {
			word := []rune(strings.Fields(text)[0])
			return []task.Citation{{File: path, Line: n, Quote: string(word[:min(len(word), 40)]), Note: "the file that was read"}}
		}
	}
	return nil
}
