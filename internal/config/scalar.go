package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/auditfleet/auditfleet/internal/model"
)

var (
	// Capitals only: many tokens, such as GitHub's, would pass for a name in mixed case.
	variableName = regexp.MustCompile(`^[A-Z_][A-Z0-9_]*$`)
	// Secrets that are all capitals: an AWS key id, or a long run of letters and digits.
	capitalSecret = regexp.MustCompile(`^(A[KS]IA[A-Z0-9]{16}|[A-Z0-9]{32,})$`)
	leadingDays   = regexp.MustCompile(`^(\d+(?:\.\d+)?)d(.*)$`)
)

// setScalar reads one value of the file or the environment. Its errors never
// repeat the text, which may be a secret in the wrong place.
func setScalar(key, text string, v reflect.Value) error {
	switch p := v.Addr().Interface().(type) {
	case *string:
		*p = text
		if strings.HasSuffix(key, "_env") && text != "" && (!variableName.MatchString(text) || capitalSecret.MatchString(text)) {
			return errors.New("expected the name of an environment variable, in capitals and without $, such as MY_TOKEN: the secret itself does not belong here")
		}
		return nil
	case *bool:
		return parseBool(text, p)
	case *time.Duration:
		return parseDuration(text, p)
	case *model.USD:
		dollars, ok := parseNumber(strings.TrimPrefix(text, "$"))
		if !ok || dollars < 0 || dollars > 1e9 {
			return errors.New("expected dollars as a plain number from 0 to a billion, such as 1250.50")
		}
		*p = model.Dollars(dollars)
		return nil
	}
	n, ok := parseNumber(text)
	switch {
	case v.CanFloat() && ok:
		v.SetFloat(n)
	case v.CanFloat():
		return errors.New("expected a plain number, such as 0.25")
	case ok && n == math.Trunc(n) && math.Abs(n) < 1<<53:
		v.SetInt(int64(n))
	default:
		return errors.New("expected a whole number, such as 1000")
	}
	return nil
}

func parseNumber(text string) (float64, bool) {
	n, err := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64)
	return n, err == nil && !math.IsNaN(n) && !math.IsInf(n, 0)
}

func parseBool(text string, b *bool) error {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		*b = true
	case "false", "no", "off", "0":
		*b = false
	default:
		return errors.New("expected true or false")
	}
	return nil
}

// parseDuration takes Go's units, days, and "never" for zero. It refuses 0,
// which could mean either at once or never.
func parseDuration(text string, d *time.Duration) error {
	const longest = 100 * 365 // days; well inside a Duration
	if text == "never" {
		*d = 0
		return nil
	}
	var days float64
	if m := leadingDays.FindStringSubmatch(text); m != nil {
		days, _ = parseNumber(m[1])
		text = cmp.Or(m[2], "0")
	}
	rest, err := time.ParseDuration(text)
	*d = time.Duration(days*float64(day)) + rest
	if err != nil || rest < 0 || *d <= 0 || days+rest.Hours()/24 > longest {
		return fmt.Errorf("expected a duration above zero and up to %dd, such as 90s, 15m, 12h or 30d; or never", longest)
	}
	return nil
}
