package readable

import (
	"net/url"
	"strings"
	"testing"
)

func TestText(t *testing.T) {
	base := &url.URL{Scheme: "https", Host: "docs.test", Path: "/guide/"}
	for page, want := range map[string]string{
		"": "",
		"Vec&lt;T&gt; &amp;&amp; a_b, &amp;lt; <code>&lt;i&gt;</code>":                                                      "Vec<T> && a_b, &lt; `<i>`",
		strings.Repeat("<blockquote>", 100) + "deep":                                                                        strings.Repeat("> ", maxIndent) + "deep",
		"<title>T &amp; U</title><style>p{}</style><h2> Head </h2><p>one\n two<b>three</b> <i>four</i><script>x()</script>": "T & U\n\n## Head\n\none two**three** *four*",
		"<nav>menu</nav><div>side</div><main><p>body</p><p hidden>unseen</p></main>":                                        "body",
		"<ol><li>a<ul><li>b</ul><li><p>c</ol>":                                                                              "1. a\n   \n   - b\n2. c",
		"<p>run <code>go  vet</code>:<pre><span>if x {</span>\n\ty\n}</pre>":                                                "run `go vet`:\n\n```\nif x {\n\ty\n}\n```",
		`<a href="../api">API</a>, <a href="#top">top</a>, <a href="javascript:x()">js</a><a href="/empty"></a>`:            "[API](https://docs.test/api), top, js",
		"<table><tr><th>k<th>v<tr><td>a<td>1</table>":                                                                       "| k | v\n\n| a | 1",
		`a<br>b <img alt="a chart" src="c.png"><svg><title>icon</title></svg>`:                                              "a  \nb [image: a chart]",
	} {
		if got, err := Text(strings.NewReader(page), base); got != want || err != nil {
			t.Errorf("Text(%q) = %q, %v; want %q", page, got, err, want)
		}
	}
}

func TestEndlessNestingIsRefused(t *testing.T) {
	if _, err := Text(strings.NewReader(strings.Repeat("<div>", 1_000_000)), &url.URL{}); err == nil {
		t.Error("no error")
	}
}
