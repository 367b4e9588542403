package model

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
)

// USD is money in millionths of a dollar. Its JSON and YAML form is a decimal
// number of dollars.
type USD int64

const (
	dollar USD = 1_000_000
	cent       = dollar / 100
	// maxDollars keeps every amount exact in a float64.
	maxDollars = 1e9
)

// Dollars converts to the nearest millionth of a dollar.
func Dollars(d float64) USD { return USD(math.Round(d * float64(dollar))) }

// Float is the amount in dollars.
func (u USD) Float() float64 { return float64(u) / float64(dollar) }

// String gives dollars and cents, as in "$1.23". An amount below a cent keeps
// its digits, so that it never reads as nothing.
func (u USD) String() string {
	switch {
	case u < 0:
		return "-" + (-max(u, -math.MaxInt64)).String()
	case u > 0 && u < cent:
		return "$" + u.decimal()
	}
	return fmt.Sprintf("$%.2f", u.Float())
}

func (u USD) decimal() string { return strconv.FormatFloat(u.Float(), 'f', -1, 64) }

// MarshalJSON writes a number of dollars.
func (u USD) MarshalJSON() ([]byte, error) { return []byte(u.decimal()), nil }

// MarshalYAML writes a number of dollars.
func (u USD) MarshalYAML() ([]byte, error) { return u.MarshalJSON() }

// UnmarshalJSON reads a number of dollars.
func (u *USD) UnmarshalJSON(data []byte) error {
	return u.UnmarshalYAML(func(v any) error { return json.Unmarshal(data, v) })
}

// UnmarshalYAML reads a number of dollars.
func (u *USD) UnmarshalYAML(decode func(any) error) error {
	d := u.Float()
	if err := decode(&d); err != nil {
		return fmt.Errorf("write an amount of dollars as a plain number, such as 12.50: %w", err)
	}
	if math.IsNaN(d) || math.Abs(d) > maxDollars {
		return fmt.Errorf("%v dollars is out of range: the most is %.0f", d, maxDollars)
	}
	*u = Dollars(d)
	return nil
}
