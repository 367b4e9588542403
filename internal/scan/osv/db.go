// Package osv turns OSV's archives into one compact file, and matches packages against it offline.
package osv

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"
)

// Format is the version of the database file that this build writes and the newest it reads.
//
// The file is a line "auditfleet-osv FORMAT" and a checksummed zstd stream of lines: a header, then
// "KEY\tJSON" in sorted order. Load therefore decodes nothing but the header.
const Format = 1

const (
	magic = "auditfleet-osv "
	// maxDatabase bounds the unpacked file, several times above all of OSV's language ecosystems.
	maxDatabase = 1 << 30
)

type header struct {
	Date       time.Time `json:"date"`
	Ecosystems []string  `json:"ecosystems"`
	Advisories int       `json:"advisories"`
}

// DB is a loaded database. It is safe for concurrent use.
type DB struct {
	header header
	lines  [][]byte
}

// Load opens what Build wrote.
func Load(data []byte) (*DB, error) {
	first, packed, _ := bytes.Cut(data, []byte("\n"))
	number, ok := bytes.CutPrefix(first, []byte(magic))
	format, err := strconv.Atoi(string(number))
	if !ok || err != nil {
		return nil, errors.New("not an advisory database: make one with `coordinator advisories update` or `import`")
	}
	if format > Format {
		return nil, fmt.Errorf("the advisory database has format %d, and this build reads up to %d: upgrade auditfleet", format, Format)
	}
	db, err := unpack(packed)
	if err != nil {
		return nil, fmt.Errorf("the advisory database is damaged, so update or import it again: %w", err)
	}
	return db, nil
}

func unpack(packed []byte) (*DB, error) {
	dec, err := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxDatabase))
	if err != nil {
		return nil, err
	}
	defer dec.Close()
	text, err := dec.DecodeAll(packed, nil)
	if err != nil {
		return nil, err
	}
	lines := bytes.Split(text, []byte("\n"))
	db := &DB{lines: lines[1:]}
	return db, json.Unmarshal(lines[0], &db.header)
}

// Date is how fresh the database is: the latest change in the least recent of its archives.
func (db *DB) Date() time.Time { return db.header.Date }

// Ecosystems lists, sorted, the ecosystems that the database can speak for.
func (db *DB) Ecosystems() []string { return slices.Clone(db.header.Ecosystems) }

// Len is the number of advisories.
func (db *DB) Len() int { return db.header.Advisories }

// Has reports whether a standing advisory has this id or alias, in any letter case.
func (db *DB) Has(id string) bool { return len(db.lookup(idKey(id))) > 0 }

// lookup returns the values of the lines that have the key.
func (db *DB) lookup(key string) (values [][]byte) {
	prefix := []byte(key)
	i, _ := slices.BinarySearchFunc(db.lines, prefix, bytes.Compare)
	for ; i < len(db.lines) && bytes.HasPrefix(db.lines[i], prefix); i++ {
		values = append(values, db.lines[i][len(prefix):])
	}
	return values
}

// Keys are quoted, so that no name can hold the tab or newline that ends one.
func idKey(id string) string { return strconv.Quote(strings.ToUpper(id)) + "\t" }
