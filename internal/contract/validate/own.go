package validate

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/contract"
)

// readOwn reads a file of our own, and reports whether that worked.
func readOwn[T any](c *checker, name string) (v T, ok bool) {
	data, err := c.files.read(c.dir+name, MaxOwnFileBytes)
	if err == nil {
		err = json.Unmarshal(data, &v)
	}
	if err != nil {
		c.in(name).errorf("%s", describe(err))
	}
	return v, err == nil
}

func (c *checker) details() (contract.Details, bool) {
	at := c.in(contract.DetailsFile)
	details, ok := readOwn[contract.Details](c, contract.DetailsFile)
	if err := CheckFormat("the file", details.Format, contract.DetailsFormat); err != nil {
		at.errorf("%v", err)
		return details, false
	}
	if c.meta.complete && len(details.Gaps) > 0 {
		at.field("gaps").errorf("a run with gaps cannot be complete")
	}
	return details, ok
}

func (c *checker) hits() {
	hits, _ := readOwn[[]contract.Hit](c, contract.HitsFile)
	for i, hit := range hits {
		if hit.Rule == "" || hit.File == "" {
			c.in(contract.HitsFile).index(i).errorf("a hit needs a rule and a file")
		}
	}
}

// proofs checks that each finding has a receipt that holds what it says was observed.
func (c *checker) proofs(records []any) {
	details, ok := c.details()
	if !ok {
		return
	}
	for i, item := range records {
		at, record := c.in(contract.FindingsFile).index(i), asObject(item)
		d, ok := details.Records[record.text("fingerprint")]
		if !ok {
			at.errorf("the record has no entry in %s", contract.DetailsFile)
		} else if record.text("verdict") == string(contract.Confirmed) {
			if err := c.proof(d.Receipt, record.object("execution").text("observed_result")); err != nil {
				at.errorf("%v", err)
			}
		}
	}
}

func (c *checker) proof(path, observed string) error {
	if !contract.IsPath(path) {
		return errors.New("the record is confirmed, but " + contract.DetailsFile + " names no receipt for it")
	}
	receipt, ok := readOwn[contract.Receipt](c, path)
	if !ok {
		return errors.New("the record is confirmed, but its receipt cannot be read")
	}
	if err := CheckFormat(path, receipt.Format, contract.ReceiptFormat); err != nil {
		return err
	}
	quoted := func(r contract.Replay) bool {
		return contract.IsText(r.Observation) && strings.Contains(observed, strings.TrimSpace(r.Observation))
	}
	if strings.Contains(receipt.Output, strings.TrimSpace(observed)) || slices.ContainsFunc(receipt.Replays, quoted) {
		return nil
	}
	return errors.New("the receipt " + path + " does not hold the record's observed_result")
}
