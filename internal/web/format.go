package web

import (
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/auditfleet/auditfleet/internal/model"
)

const day = 24 * time.Hour

var english = message.NewPrinter(language.English)

// number groups the digits of any integer.
func number(n any) string { return english.Sprintf("%d", n) }

func counted(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return number(n) + " " + many
}

// money never shows something that was paid for as free.
func money(amount model.USD) string {
	switch dollars := amount.Float(); {
	case dollars < 0:
		return "−" + money(-amount)
	case dollars > 0 && dollars < 0.005:
		return "<$0.01"
	case dollars >= 1000:
		return english.Sprintf("$%.0f", dollars)
	default:
		return fmt.Sprintf("$%.2f", dollars)
	}
}

// percent says 0% only for nothing, and 100% only for everything.
func percent(part, whole float64) string {
	switch {
	case whole <= 0 || part <= 0:
		return "0%"
	case part < whole/100:
		return "<1%"
	}
	return fmt.Sprintf("%d%%", int(100*part/whole))
}

func span(d time.Duration) string {
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%d s", d/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%d min", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%d h", d/time.Hour)
	}
	return fmt.Sprintf("%d days", d.Round(day)/day)
}

// moment is a time.Time or a catalog.Time.
type moment interface{ UTC() time.Time }

func relative(t moment) string {
	d := time.Since(t.UTC())
	switch {
	case d < 0:
		return "in " + span(-d)
	case d < time.Minute:
		return "just now"
	}
	return span(d) + " ago"
}

// words turns a value such as false_positive into a label.
func words(value any) string {
	text := strings.NewReplacer("_", " ", ".", " ").Replace(fmt.Sprint(value))
	return capital(text)
}

func capital(text string) string {
	if text == "" {
		return ""
	}
	first, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + text[size:]
}

// spoken splits one of the product's messages at its backticks, so that every other part is a command.
func spoken(message string) []string {
	parts := strings.Split(capital(message), "`")
	if len(parts)%2 == 0 {
		return []string{capital(message)}
	}
	return parts
}

func shortCommit(commit string) string { return commit[:min(len(commit), 8)] }
