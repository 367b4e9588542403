package validate

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/auditfleet/auditfleet/internal/contract"
)

// metadata is what other rules need from run-metadata.json.
type metadata struct {
	object
	ours, complete bool
	paths          contract.Metadata
}

// metadata reads run-metadata.json: strictly if it is ours, else with warnings.
func (c *checker) metadata() error {
	at := c.in(contract.MetadataFile)
	data, err := c.files.read(at.file, MaxOwnFileBytes)
	var v any
	if err == nil {
		v, err = parse(data, false)
	}
	if err != nil {
		// Only our own runs have details.json, and they never lack their metadata.
		at.strictIf(!errors.Is(err, fs.ErrNotExist) || c.present(contract.DetailsFile)).errorf("%s", describe(err))
		return nil
	}
	m := asObject(v)
	c.meta = metadata{object: m, ours: m.text("product") == contract.Product, complete: m.text("run_status") == string(contract.RunComplete)}
	if c.meta.ours {
		if err := CheckFormat(at.file, int(m.number("format")), contract.MetadataFormat); err != nil {
			return err
		}
	}
	at.strictIf(c.meta.ours).conforms(c.schemas.metadata, v)
	c.meta.paths.PathMapping = map[string]string{}
	mapping := m.object("path_mapping")
	for encoded := range mapping {
		c.meta.paths.PathMapping[encoded] = mapping.text(encoded)
	}
	return nil
}

// CheckFormat refuses a file whose format is newer than this build reads.
func CheckFormat(name string, format, newest int) error {
	if format > newest {
		return fmt.Errorf("%s has format %d, and this build reads up to %d: upgrade auditfleet", name, format, newest)
	}
	return nil
}

func (c *checker) present(name string) bool {
	return !errors.Is(c.files.stat(c.dir+name), fs.ErrNotExist)
}

func (c *checker) require(strict bool, names ...string) {
	for _, name := range names {
		if err := c.files.stat(c.dir + name); err != nil {
			c.in(name).strictIf(strict).errorf("%s", describe(err))
		}
	}
}

// folder checks the top folder, and its parts if it is split.
func (c *checker) folder() error {
	if !slices.ContainsFunc([]string{contract.MetadataFile, contract.LedgerFile, contract.FindingsFile}, c.present) {
		return fmt.Errorf("not a run folder: it has no %s, %s or %s", contract.MetadataFile, contract.LedgerFile, contract.FindingsFile)
	}
	if err := c.metadata(); err != nil {
		return err
	}
	if c.meta.ours && !c.meta.has("part") {
		c.require(true, contract.SummaryFile, contract.HTMLFile, contract.SARIFFile)
		c.hits()
	}
	parts := c.meta.texts("parts")
	if !c.meta.ours || len(parts) == 0 {
		c.contents()
		return nil
	}
	c.prose()
	c.details()
	return c.parts(parts)
}

func (c *checker) prose() {
	c.require(c.meta.ours, contract.ArchitectureFile, contract.ReportFile, contract.FindingsDetailFile, contract.NeedsValidationFile)
}

func (c *checker) parts(names []string) error {
	home := map[string]string{}
	for _, name := range names {
		if c.full() || !contract.IsPath(name) || path.Base(name) != name {
			continue // the schema has refused the name
		}
		part := checker{Result: c.Result, schemas: c.schemas, files: c.files, source: c.source, dir: name + "/"}
		if err := part.metadata(); err != nil {
			return err
		}
		if part.meta.text("run_id") != c.meta.text("run_id") {
			part.in(contract.MetadataFile).errorf("not a part of the run %q", c.meta.text("run_id"))
		}
		for i, unit := range part.contents() {
			id := asObject(unit).text("coverage_id")
			if other, ok := home[id]; ok && other != name {
				part.in(contract.LedgerFile).index(i).errorf("the unit is also in %s", other)
			}
			home[id] = name
		}
	}
	return nil
}

// contents checks a folder that holds a ledger and findings, and returns its units.
func (c *checker) contents() []any {
	c.prose()
	records, haveRecords := c.array(contract.FindingsFile)
	c.findings(contract.FindingsFile, records)
	units, haveUnits := c.array(contract.LedgerFile)
	c.ledger(contract.LedgerFile, units)
	c.settled(units)
	if haveRecords && haveUnits {
		c.fingerprints(units, records)
	}
	if c.meta.ours && haveRecords {
		c.proofs(records)
	}
	return units
}

// settled checks that artifacts exist, and that a complete run left no unit open.
func (c *checker) settled(units []any) {
	for i, item := range units {
		at, unit := c.in(contract.LedgerFile).index(i), asObject(item)
		if status := contract.Status(unit.text("status")); c.meta.complete && (status == contract.Planned || status == contract.InProgress) {
			at.field("status").errorf("the run is complete, but the unit is still %s", status)
		}
		for _, a := range assignments(at, unit) {
			for j, check := range a.objects("local_checks") {
				if artifact := check.text("artifact"); contract.IsPath(artifact) {
					if err := c.files.stat(c.dir + artifact); err != nil {
						a.at.field("local_checks").index(j).field("artifact").errorf("%s: %s", artifact, describe(err))
					}
				}
			}
		}
	}
}

// fingerprints checks that the ledger and the findings name the same flaws.
func (c *checker) fingerprints(units, records []any) {
	recorded, onUnit := map[string]bool{}, map[string]bool{}
	for _, record := range records {
		recorded[asObject(record).text("fingerprint")] = true
	}
	for i, item := range units {
		at, unit := c.in(contract.LedgerFile).index(i), asObject(item)
		for _, a := range assignments(at, unit) {
			for _, fingerprint := range a.texts("result_fingerprints") {
				onUnit[fingerprint] = true
			}
		}
		for j, fingerprint := range unit.texts("result_fingerprints") {
			if !recorded[fingerprint] {
				at.field("result_fingerprints").index(j).strictIf(c.meta.ours && c.meta.complete).
					errorf("%s has no record in %s", fingerprint, contract.FindingsFile)
			}
		}
	}
	for i, record := range records {
		if fingerprint := asObject(record).text("fingerprint"); fingerprint != "" && !onUnit[fingerprint] {
			c.in(contract.FindingsFile).index(i).field("fingerprint").errorf("%s is on no unit of the ledger", fingerprint)
		}
	}
}
