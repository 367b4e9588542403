package runfolder

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/contract/validate"
	"github.com/auditfleet/auditfleet/internal/report"
)

// Read loads a folder that Write wrote, split or not, with true paths. It does not validate.
func Read(dir string) (*contract.Run, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, fmt.Errorf("reading a run folder: %w", err)
	}
	defer root.Close()
	r, err := read(root.FS())
	if err != nil {
		return nil, fmt.Errorf("reading the run folder %s: %w", dir, err)
	}
	return r, nil
}

func read(fsys fs.FS) (*contract.Run, error) {
	r := &contract.Run{}
	if err := readMetadata(fsys, &r.Metadata); err != nil {
		return nil, err
	}
	if err := readJSON(fsys, contract.DetailsFile, &r.Details); err != nil {
		return nil, err
	}
	if err := validate.CheckFormat(contract.DetailsFile, r.Details.Format, contract.DetailsFormat); err != nil {
		return nil, err
	}
	if r.Part == 0 {
		if err := readJSON(fsys, contract.HitsFile, &r.Hits); err != nil {
			return nil, err
		}
	}
	architecture, err := validate.ReadFile(fsys, contract.ArchitectureFile, validate.MaxOwnFileBytes)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", contract.ArchitectureFile, err)
	}
	r.Architecture = report.ArchitectureText(architecture)
	if err := readArrays(fsys, r); err != nil {
		return nil, err
	}
	return r, readReceipts(fsys, r)
}

// readMetadata looks at the product and the format first, because only they fix the other fields' types.
func readMetadata(fsys fs.FS, m *contract.Metadata) error {
	var head struct {
		Product string `json:"product"`
		Format  int    `json:"format"`
	}
	if err := readJSON(fsys, contract.MetadataFile, &head); err != nil {
		return err
	}
	if head.Product != contract.Product {
		return errors.New("auditfleet did not write it: use `coordinator import` for other tools' runs")
	}
	if err := validate.CheckFormat(contract.MetadataFile, head.Format, contract.MetadataFormat); err != nil {
		return err
	}
	return readJSON(fsys, contract.MetadataFile, m)
}

func readJSON(fsys fs.FS, name string, v any) error {
	data, err := validate.ReadFile(fsys, name, validate.MaxOwnFileBytes)
	if err == nil {
		err = json.Unmarshal(data, v)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", contract.Plain(name), err)
	}
	return nil
}

func readArrays(fsys fs.FS, r *contract.Run) error {
	dirs := r.Parts
	if len(dirs) == 0 {
		dirs = []string{"."}
	}
	for _, dir := range dirs {
		var units []contract.Unit
		var records []contract.Record
		if err := errors.Join(readJSON(fsys, path.Join(dir, contract.LedgerFile), &units),
			readJSON(fsys, path.Join(dir, contract.FindingsFile), &records)); err != nil {
			return err
		}
		for _, u := range units {
			r.Ledger = append(r.Ledger, unitPaths(u, r.DecodePath))
		}
		for _, f := range records {
			r.Findings = append(r.Findings, recordPaths(f, r.DecodePath))
		}
	}
	sortRun(r)
	r.Findings = slices.CompactFunc(r.Findings, func(a, b contract.Record) bool { return a.Fingerprint == b.Fingerprint })
	return nil
}

func readReceipts(fsys fs.FS, r *contract.Run) error {
	names, err := fs.Glob(fsys, contract.ReceiptPath("*", "*"))
	if err != nil {
		return err
	}
	r.Receipts = make(map[string]contract.Receipt, len(names))
	for _, name := range names {
		var receipt contract.Receipt
		if err := readJSON(fsys, name, &receipt); err != nil {
			return err
		}
		if err := validate.CheckFormat(contract.Plain(name), receipt.Format, contract.ReceiptFormat); err != nil {
			return err
		}
		r.Receipts[name] = receipt
	}
	return nil
}
