// Package hitid gives scanner hits ids that survive edits elsewhere in their file.
package hitid

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/auditfleet/auditfleet/internal/contract"
)

// Namer tells identical hits apart by their order, so give it each file's hits in line order.
type Namer map[[sha256.Size]byte]int

// maxAnchor keeps many hits on one very long line from each hashing all of it.
const maxAnchor = 2048

// Name sets the hit's id from its rule, its file, and an anchor such as the text of its line.
// White space in the anchor does not count. It also marks the hit unverified.
func (n Namer) Name(h *contract.Hit, anchor string) {
	words := strings.Fields(anchor[:min(len(anchor), maxAnchor)])
	key := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", h.Tool, h.Rule, h.File, strings.Join(words, "")))
	id := sha256.Sum256(fmt.Append(key[:], n[key]))
	n[key]++
	h.ID, h.Status = "hit-"+hex.EncodeToString(id[:8]), contract.HitUnverified
}
