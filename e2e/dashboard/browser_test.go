// Package dashboard_test uses the dashboard of a real coordinator, in a real browser.
package dashboard_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"

	"github.com/auditfleet/auditfleet/e2e/testbed"
)

// browser is one tab of headless Chromium. Whatever reaches its console fails the test, a breach
// of the content security policy included.
type browser struct {
	t         *testing.T
	ctx       context.Context
	url       string
	downloads string
}

func newBrowser(t *testing.T, url string) *browser {
	program, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatal(err)
	}
	b := &browser{t: t, url: url, downloads: t.TempDir()}
	options := slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{chromedp.ExecPath(program), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.WindowSize(1360, 900), chromedp.WSURLReadTimeout(time.Minute)})
	ctx, giveUp := context.WithTimeout(context.Background(), 5*time.Minute)
	ctx, quit := chromedp.NewExecAllocator(ctx, options...)
	b.ctx, _ = chromedp.NewContext(ctx)
	var reading sync.WaitGroup
	t.Cleanup(func() { quit(); giveUp(); reading.Wait() })
	messages := chromedp.Console(b.ctx)
	reading.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			if message.Type != "debug" {
				t.Errorf("the console says: %s (%s)", message, message.URL)
			}
		}
	})
	_, err = chromedp.CallBrowser(b.ctx, cdpbrowser.SetDownloadBehavior, cdpbrowser.SetDownloadBehaviorParams{Behavior: cdpbrowser.SetDownloadBehaviorBehaviorAllow, DownloadPath: b.downloads})
	b.must(err)
	return b
}

func (b *browser) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	b.must(chromedp.Do(b.ctx, steps...))
}

// load does something that leads to another page, and waits for that.
func (b *browser) load(step chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	response, err := chromedp.RunResponse(b.ctx, step)
	if b.must(err); response.Status != 200 {
		b.t.Fatalf("%s answered %d:\n%s", response.URL, response.Status, b.text("body"))
	}
}

func (b *browser) open(path string) { b.t.Helper(); b.load(chromedp.Navigate(b.url + path)) }

// need fails at once if nothing matches, where chromedp would wait.
func (b *browser) need(selector string) chromedp.CSS {
	b.t.Helper()
	if !b.holds(fmt.Sprintf("!!document.querySelector(%q)", selector)) {
		b.t.Fatalf("the page has no %s:\n%s", selector, b.text("body"))
	}
	return chromedp.CSS(selector)
}

func (b *browser) click(selector string)  { b.t.Helper(); b.do(chromedp.Click(b.need(selector))) }
func (b *browser) follow(selector string) { b.t.Helper(); b.load(chromedp.Click(b.need(selector))) }

func (b *browser) fill(selector, text string) {
	b.t.Helper()
	b.do(chromedp.SendKeys(b.need(selector), text))
}

func (b *browser) holds(expression string) bool {
	b.t.Helper()
	holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](expression))
	b.must(err)
	return holds
}

func (b *browser) text(selector string) string {
	b.t.Helper()
	text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](fmt.Sprintf(`document.querySelector(%q)?.innerText ?? ""`, selector)))
	b.must(err)
	return text
}

func (b *browser) expect(selector string, texts ...string) {
	b.t.Helper()
	for _, want := range texts {
		if got := b.text(selector); !strings.Contains(got, want) {
			b.t.Fatalf("%s does not say %q:\n%s", selector, want, got)
		}
	}
}

func (b *browser) await(selector, text string) {
	b.t.Helper()
	testbed.Eventually(b.t, selector+" says "+text, func() bool { return strings.Contains(b.text(selector), text) })
}

func (b *browser) signIn(token string) {
	b.t.Helper()
	b.fill("[name=token]", token)
	b.follow("#sign-in")
}
