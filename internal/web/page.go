package web

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/gorilla/schema"

	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/fault"
)

// Live pages follow work under way briskly, and everything else calmly.
const (
	brisk = 2 * time.Second
	calm  = 20 * time.Second
	// rows is how many a list shows at once.
	rows = 50
)

// visit is a request, and who made it.
type visit struct {
	*http.Request
	who access.Principal
}

// query fills in a service's query from the address, whose parameters have the API's names.
func (v visit) query(into any) error {
	return fault.Invalid.Wrap(parameters.Decode(into, v.URL.Query()))
}

// parameters ignores what it does not know, such as a marker that a mail program adds to a link.
var parameters = func() *schema.Decoder {
	decoder := schema.NewDecoder()
	decoder.SetAliasTag("json")
	decoder.IgnoreUnknownKeys(true)
	return decoder
}()

// page is what a view returns.
type page struct {
	// Template names a file of templates/pages, and Section the path of an entry of the navigation.
	Template, Title, Section string
	// Live is how often the browser fetches the content again, or zero.
	Live time.Duration
	Data any
}

// frame is what a template is given.
type frame struct {
	page
	Who   access.Principal
	Theme string
	URL   *url.URL
	// Notice says what the last change did. Refusal says why it was not made, and Draft then holds its form.
	Notice, Refusal string
	Draft           url.Values
}

// destination is an entry of the navigation. Key follows "g" on the keyboard.
type destination struct {
	Heading, Label, Path, Key string
	// Shown, if set, hides the entry from those for whom it is false.
	Shown func(access.Principal) bool
}

var navigation = []destination{
	{Label: "Overview", Path: "/", Key: "o"},
	{Heading: "Results", Label: "Findings", Path: "/findings", Key: "f"},
	{Label: "Leads", Path: "/leads", Key: "l"},
	{Label: "Groups", Path: "/groups", Key: "c"},
	{Heading: "Estate", Label: "Repositories", Path: "/repos", Key: "r"},
	{Label: "Dependents", Path: "/dependents", Key: "d"},
	{Label: "Teams", Path: "/teams", Key: "t"},
	{Label: "Spend", Path: "/spend", Key: "m"},
	{Heading: "Activity", Label: "Runs", Path: "/runs", Key: "u"},
	{Label: "Sweeps", Path: "/sweeps", Key: "s"},
	{Label: "Workers", Path: "/workers", Key: "w"},
}

func (f frame) Navigation() []destination {
	return slices.DeleteFunc(slices.Clone(navigation), func(d destination) bool { return d.Shown != nil && !d.Shown(f.Who) })
}

// These decide only what is offered. The service decides what is allowed.
func (f frame) MayAct() bool        { return f.Who.Can(access.Act) }
func (f frame) MayReadSource() bool { return f.Who.Can(access.ReadSource) }
func (f frame) MayAdminister() bool { return f.Who.Can(access.Administer) }

var themes = []string{"system", "dark", "light"}

func (f frame) NextTheme() string { return themes[(slices.Index(themes, f.Theme)+1)%len(themes)] }

// Here is the page's path and query.
func (f frame) Here() string { return f.URL.RequestURI() }

// Param returns a parameter of the page's query.
func (f frame) Param(name string) string { return f.URL.Query().Get(name) }

// Filtered reports whether the query narrows the page's list.
func (f frame) Filtered() bool {
	for name, values := range f.URL.Query() {
		if name != "sort" && values[0] != "" {
			return true
		}
	}
	return false
}

// With returns the page's address with one parameter changed, or removed by an empty value.
func (f frame) With(name, value string) string { return withParam(f.URL, name, value) }

func withParam(u *url.URL, name, value string) string {
	query := u.Query()
	query.Set(name, value)
	return address(u.EscapedPath(), query)
}

func address(path string, query url.Values) string {
	if maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" }); len(query) == 0 {
		return path
	}
	return path + "?" + query.Encode()
}

type pager struct{ First, Next string }

// Pager links to the part of a list that follows the cursor next, and back to its start.
func (f frame) Pager(next string) pager { return pagerOf(f.URL, next) }

func pagerOf(u *url.URL, next string) (p pager) {
	if u.Query().Get("after") != "" {
		p.First = withParam(u, "after", "")
	}
	if next != "" {
		p.Next = withParam(u, "after", next)
	}
	return p
}

type option struct {
	Value, Label string
	Chosen       bool
}

// labelled makes options of values that read as words.
func labelled(values ...string) []option {
	return mapped(values, func(value string) option { return option{Value: value, Label: words(value)} })
}

type choice struct {
	Name, Label string
	Options     []option
}

// Choice makes the menu of a query parameter. Its first option, with the label, leaves it unset.
// A value that the address has and the options lack is added, so that the menu never hides a filter.
func (f frame) Choice(name, label string, options []option) choice {
	c := choice{name, label, append([]option{{Label: label}}, options...)}
	value := cmp.Or(f.Draft.Get(name), f.Param(name))
	if !slices.ContainsFunc(c.Options, func(o option) bool { return o.Value == value }) {
		c.Options = append(c.Options, option{Value: value, Label: value})
	}
	for i, o := range c.Options {
		c.Options[i].Chosen = o.Value == value
	}
	return c
}

func mapped[T, U any](items []T, f func(T) U) []U {
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = f(item)
	}
	return out
}

// Drafted reports whether a refused form had this value, such as a ticked box.
func (f frame) Drafted(name, value string) bool { return slices.Contains(f.Draft[name], value) }

// Scope returns the page with only these parameters in its address.
func (f frame) Scope(names ...string) frame {
	query := f.URL.Query()
	maps.DeleteFunc(query, func(name string, _ []string) bool { return !slices.Contains(names, name) })
	f.URL = &url.URL{Path: f.URL.Path, RawQuery: query.Encode()}
	return f
}
