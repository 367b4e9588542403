package provider

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"github.com/auditfleet/auditfleet/internal/model"
)

const (
	// maxDetail and maxLabel bound, in characters, what a server can put in
	// logs and reports.
	maxDetail = 400
	maxLabel  = 100
	// shortestSecret spares a placeholder key, such as "x", whose removal
	// would only garble the message.
	shortestSecret = 6
)

var wording = map[model.Class]struct{ summary, remedy string }{
	model.Throttled:    {"is limiting the rate of calls", "Wait, or ask the provider for a higher limit."},
	model.RampSlower:   {"wants traffic to grow more slowly", "Wait, then raise the rate gradually."},
	model.Overloaded:   {"did not complete the call", "Try again later."},
	model.Unreachable:  {"could not be reached", "Check the base URL, the proxy and the network."},
	model.OutOfMoney:   {"says that the account is out of credit or at its spend limit", "Add credit or raise the limit with the provider."},
	model.TooBig:       {"found the request too large", "Set context_tokens to what the model and the account allow."},
	model.BadKey:       {"rejected the credentials", ""},
	model.UnknownModel: {"does not know the model", "Check the model's name and the base URL."},
	model.PolicyBlock:  {"has blocked the account under its usage policy", "Contact the provider, and see its access programme in docs/models.md."},
	model.Refused:      {"refused the request under its usage policy", "See the provider's access programme in docs/models.md."},
	model.BadRequest:   {"cannot take the request", "Check the model's settings, and that the server supports tools."},
}

// explain puts a failure into one line that holds no credential.
func (c *client) explain(f failure) *model.Error {
	e, words := c.endpoint, wording[f.class]
	if f.class == model.BadKey {
		words.remedy = fmt.Sprintf("Check %s, and that it may use this model.", cmp.Or(e.KeyEnv(), "the worker's identity"))
	}
	text := fmt.Sprintf("model %s: %s %s", e.Model, e.Host(), cmp.Or(f.summary, words.summary))
	for _, secret := range c.secrets {
		if len(secret) >= shortestSecret {
			f.detail = strings.ReplaceAll(f.detail, secret, "[hidden]")
		}
	}
	if f.detail != "" {
		text += " (" + bounded(f.detail, maxDetail) + ")"
	}
	return &model.Error{Class: f.class, Message: text + ". " + cmp.Or(f.remedy, words.remedy), Billed: f.billed}
}

func bounded(text string, limit int) string {
	return oneLine(fmt.Sprintf("%.*s", limit, text))
}

// oneLine removes whatever could end a header or steer a terminal.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
}
