package cli

import (
	"errors"
	"maps"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/auditfleet/auditfleet/internal/config"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/model"
)

// modelFlags name a model on the command line.
type modelFlags struct{ model, baseURL string }

func (m *modelFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&m.model, "model", "", "the model, as `PROVIDER/ID`: anthropic/…, openai/… or compatible/…")
	flags.StringVar(&m.baseURL, "base-url", "", "a gateway's or local server's `URL`, as that provider's SDK takes it")
}

// models returns the configuration's models with the default one as the flags say, or nil if they
// say nothing. A role with a model of its own keeps it.
func (a *app) models(m modelFlags) (map[string]model.Endpoint, error) {
	if m == (modelFlags{}) {
		return nil, nil
	}
	cfg, err := a.config()
	if err != nil {
		return nil, err
	}
	endpoint := cfg.Models[config.DefaultRole]
	if m.model != "" && m.model != endpoint.Model {
		if named := (model.Endpoint{Model: m.model}); named.Provider() != endpoint.Provider() {
			endpoint = named
		}
		endpoint.Model, endpoint.Prices, endpoint.ContextTokens = m.model, nil, 0
	}
	if endpoint.Model == "" {
		return nil, fault.Invalid.New("--base-url needs a model: add --model PROVIDER/ID")
	}
	if m.baseURL != "" {
		endpoint.BaseURL = m.baseURL
	}
	endpoint = endpoint.WithEnvironment(a.getenv)
	models := map[string]model.Endpoint{}
	maps.Copy(models, cfg.Models)
	models[config.DefaultRole] = endpoint
	return models, fault.Invalid.Wrap(endpoint.Validate())
}

// dollars is a flag's amount of money, above zero.
type dollars struct{ amount *model.USD }

func (d dollars) Type() string { return "USD" }

func (d dollars) String() string {
	if *d.amount == 0 {
		return ""
	}
	return d.amount.String()
}

func (d dollars) Set(text string) error {
	amount, err := strconv.ParseFloat(strings.TrimPrefix(strings.TrimSpace(text), "$"), 64)
	if err != nil || math.IsNaN(amount) || amount > 1e9 || model.Dollars(amount) <= 0 {
		return errors.New("give dollars above zero, such as 20 or 2.50")
	}
	*d.amount = model.Dollars(amount)
	return nil
}
