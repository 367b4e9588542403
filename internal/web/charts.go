package web

import (
	"fmt"
	"math"
	"time"

	"github.com/auditfleet/auditfleet/internal/model"
)

// Charts are drawn in percentages of their box, so that they stretch and their text does not.

// slice is a part of a bar or of a column.
type slice struct {
	mark
	Link  string
	Value float64
	// Start and Size are set by the layout.
	Start, Size string
}

func share(part, whole float64) string {
	if whole <= 0 {
		return "0%"
	}
	return fmt.Sprintf("%.2f%%", 100*max(0, min(1, part/whole)))
}

// stacked lays slices end to end, over the whole of a bar.
func stacked(slices []slice) []slice {
	var total, at float64
	for _, s := range slices {
		total += s.Value
	}
	for i, s := range slices {
		slices[i].Start, slices[i].Size = share(at, total), share(s.Value, total)
		at += s.Value
	}
	return slices
}

// gauge is a bar that is filled to part of whole.
func gauge(part, whole any) slice {
	return slice{mark: mark{Label: percent(quantity(part), quantity(whole))}, Size: share(quantity(part), quantity(whole))}
}

func quantity(value any) float64 {
	switch n := value.(type) {
	case int:
		return float64(n)
	case int64:
		return float64(n)
	case float64:
		return n
	case model.USD:
		return n.Float()
	}
	panic(fmt.Sprintf("%T is no quantity", value)) // a template's mistake, which fails its page
}

// chart has a column for each day.
type chart struct {
	Label, Width string
	Columns      []column
	Ticks, Dates []tick
}

type column struct {
	X, Label string
	Slices   []slice
}

type tick struct{ At, Label string }

// dateLabels is as many as fit a narrow screen.
const dateLabels = 5

// daily draws each day's slices from the bottom up, the first day on the left.
func daily(label string, first time.Time, days [][]slice, format func(float64) string) chart {
	n := float64(len(days))
	c := chart{Label: label, Width: share(0.78, n)}
	totals, top := make([]float64, len(days)), 0.0
	for i, slices := range days {
		for _, s := range slices {
			totals[i] += s.Value
		}
		top = max(top, totals[i])
	}
	top = roundUp(top)
	for _, value := range []float64{0, top / 2, top} {
		c.Ticks = append(c.Ticks, tick{share(top-value, top), format(value)})
	}
	for i, slices := range days {
		date := first.AddDate(0, 0, i).Format("2 Jan")
		if i%(len(days)/dateLabels+1) == 0 {
			c.Dates = append(c.Dates, tick{share(float64(i)+0.5, n), date})
		}
		col, height := column{X: share(float64(i)+0.11, n), Label: date + ": " + format(totals[i])}, 0.0
		for _, s := range slices {
			if height += s.Value; s.Value <= 0 {
				continue
			}
			s.Start, s.Size = share(top-height, top), share(s.Value, top)
			if col.Slices = append(col.Slices, s); s.Label != "" {
				col.Label += fmt.Sprintf("\n%s: %s", s.Label, format(s.Value))
			}
		}
		c.Columns = append(c.Columns, col)
	}
	return c
}

// roundUp returns a round number, at or above value, whose half is round too.
func roundUp(value float64) float64 {
	if value <= 0 {
		return 2
	}
	unit := 2 * math.Pow(10, math.Floor(math.Log10(value/2)))
	if value == 1 {
		unit = 2
	}
	return math.Ceil(value/unit) * unit
}
