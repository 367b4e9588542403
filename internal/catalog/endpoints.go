package catalog

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"

	"github.com/auditfleet/auditfleet/internal/model"
)

// putEndpoint stores an endpoint, and returns its id.
func (s session) putEndpoint(endpoint model.Endpoint) (string, error) {
	spec, err := json.Marshal(endpoint)
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(spec)
	id := hex.EncodeToString(sum[:16])
	return id, s.exec(`INSERT INTO endpoints (id, spec) VALUES (?, ?) ON CONFLICT DO NOTHING`, id, string(spec))
}

// endpoint loads an endpoint. Its maps and pointers are shared, and must not be changed.
func (s session) endpoint(id string) (model.Endpoint, error) {
	endpoint, ok := s.catalog.endpoints.Get(id)
	if ok {
		return endpoint, nil
	}
	var spec []byte
	if err := s.get(&spec, `SELECT spec FROM endpoints WHERE id = ?`, id); err != nil {
		return endpoint, fmt.Errorf("endpoint %s: %w", id, err)
	}
	if err := json.Unmarshal(spec, &endpoint); err != nil {
		return endpoint, fmt.Errorf("endpoint %s: %w", id, err)
	}
	s.catalog.endpoints.Add(id, endpoint)
	return endpoint, nil
}

func (s session) changeEndpoint(tasks where, endpoint model.Endpoint) error {
	id, err := s.putEndpoint(endpoint)
	if err != nil {
		return err
	}
	return s.exec(`UPDATE tasks SET endpoint_id = ?, account = ?, model = ?`+tasks.String(),
		append([]any{id, endpoint.Account(), endpoint.Model}, tasks.args...)...)
}
