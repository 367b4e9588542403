package testbed

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
)

// Browse signs in to the dashboard, and returns a page. With a form, it posts that and follows on.
func (f *Fleet) Browse(token, path string, form url.Values) string {
	f.t.Helper()
	jar, _ := cookiejar.New(nil) // never fails
	browser := &http.Client{Jar: jar}
	f.visit(browser, "/login", url.Values{"token": {token}})
	return f.visit(browser, path, form)
}

func (f *Fleet) visit(browser *http.Client, path string, form url.Values) string {
	f.t.Helper()
	send := browser.Get
	if form != nil {
		send = func(address string) (*http.Response, error) { return browser.PostForm(address, form) }
	}
	response, err := send(f.URL + path)
	if err != nil {
		f.t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		f.t.Fatalf("%s: %s, %v: %s", response.Request.URL, response.Status, err, body)
	}
	return string(body)
}
