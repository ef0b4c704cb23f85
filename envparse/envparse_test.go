package envparse_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/sluice-tf/sluice/envparse"
)

type example struct {
	Name   string
	Format envparse.Format
	Stdout string
	Env    map[string]string
	Error  string // what the error must do, in words
}

func examples(t testing.TB) []example {
	t.Helper()
	data, err := os.ReadFile("testdata/multienv.json")
	if err != nil {
		t.Fatal(err)
	}
	var all []example
	if err := json.Unmarshal(data, &all); err != nil {
		t.Fatal(err)
	}
	return all
}

func wantError(t *testing.T, pairs []envparse.Pair, err error, fragments ...string) {
	t.Helper()
	if err == nil || pairs != nil {
		t.Fatalf("got %q, %v; want only an error", pairs, err)
	}
	for _, f := range fragments {
		if !strings.Contains(err.Error(), f) {
			t.Errorf("error %q lacks %q", err, f)
		}
	}
	if strings.Contains(err.Error(), "hidden") || strings.Contains(err.Error(), "QUJD") {
		t.Errorf("error %q shows a value", err)
	}
}

func TestExamples(t *testing.T) {
	fragments := map[string][]string{
		"shows the errorMessage":                                  {"vault kv-blue does not exist"},
		"says to quote the value or set format":                   {"quote the value", "format"},
		"names line 1":                                            {"line 1"},
		"names line 2":                                            {"line 2"},
		"names line 2 and the open quote":                         {"line 2", "open quote"},
		"names A and the NUL byte":                                {"A:", "NUL"},
		"names line 2; never reads the server's environment":      {"line 2"},
		"says to remove the blank, quote the value or set format": {"remove the blank", "quote the value", "format"},
		"names line 2 and says to quote the value":                {"line 2", "quote the value"},
	}
	for _, ex := range examples(t) {
		t.Run(ex.Name, func(t *testing.T) {
			pairs, err := envparse.Parse([]byte(ex.Stdout), ex.Format)
			if ex.Error != "" {
				if fragments[ex.Error] == nil {
					t.Fatalf("no check for %q", ex.Error)
				}
				wantError(t, pairs, err, fragments[ex.Error]...)
				return
			}
			if err != nil {
				t.Fatal(err)
			}
			got := map[string]string{}
			for _, p := range pairs {
				got[p.Name] = p.Value
			}
			if diff := cmp.Diff(ex.Env, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestValues(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("A=ä\r\nB=2\r\n")
	if err != nil {
		t.Fatal(err)
	}
	sha := strings.Repeat("ab", 32)
	for _, tt := range []struct {
		format envparse.Format
		in     string
		want   []string
	}{
		{envparse.Auto, "Z=1\nA=2\nZ=3\n", []string{"Z=3", "A=2"}},
		{envparse.Auto, utf16, []string{"A=ä", "B=2"}},
		{envparse.Auto, "A=\"l1\r\nl2\"\r\nB=2\r\n", []string{"A=l1\nl2", "B=2"}},
		{envparse.Auto, "A=\"l1\r\nl2\"\nB=2\n", []string{"A=l1\r\nl2", "B=2"}},
		{envparse.Auto, "A=\"l1\r\nl2\"", []string{"A=l1\r\nl2"}},
		{envparse.Auto, "A=x,B=y\nC=z", []string{"A=x,B=y", "C=z"}},
		{envparse.Auto, "A=x,B=\"y\nC=\"z\"", []string{`A=x,B="y`, "C=z"}},
		{envparse.Auto, "A=x, B=y\nC=z,\n", []string{"A=x, B=y", "C=z,"}},
		{envparse.Auto, "A= padded \nB='q' \n", []string{"A= padded ", "B=q"}},
		{envparse.Auto, "# note\nexport A=1,B=2, \r\n\n# end", []string{"A=1", "B=2"}},
		{envparse.Auto, `A="x\"y"` + "\n" + `B="p\\q"`, []string{`A=x"y`, `B=p\\q`}},
		{envparse.Auto, `A=5",B=it's`, []string{`A=5"`, "B=it's"}},
		{envparse.Auto, "A=" + sha + "\nBBB=1234\n", []string{"A=" + sha, "BBB=1234"}},
		{envparse.Auto, "export=1", []string{"export=1"}},
		{envparse.Comma, `A=x=y,B="p,q",C='{"k":1}'`, []string{"A=x=y", "B=p,q", `C={"k":1}`}},
		{envparse.Comma, ` A="1"B=2,C= `, []string{"A=1", "B=2", "C="}},
		{envparse.Comma, "A=1\nB=2", []string{"A=1\nB=2"}},
		{envparse.Comma, `A="x\\y",B="\"",C=p\\q,D="r\\s",E=t\\u`, []string{`A=x\\y`, `B="`, `C=p\\q`, `D=r\s`, `E=t\u`}},
		{envparse.Lines, "\ufeff  # c\r\n\tA=$x #y\r\nb.c-d=\r\n", []string{"A=$x #y", "b.c-d="}},
		{envparse.Dotenv, "Z=1\r\nexport A = \"${Z}x\r\ny\"\r\nB: two # c", []string{"Z=1", "A=1x\ny", "B=two"}},
		{envparse.Dotenv, "A=$HOME\nB=", []string{"A=", "B="}},
		{envparse.Dotenv, "A= # to be filled in\nB=#fff", []string{"A=", "B=#fff"}},
		{envparse.JSON, `{"Z":null,"A":1.10,"success":"yes","B":"\ufffd"}`, []string{"Z=null", "A=1.10", "success=yes", "B=\ufffd"}},
		{envparse.JSON, `{"Success":true,"Result":[{"Name":"A","Value":7}]}`, []string{"A=7"}},
		{envparse.JSON, " \n", nil},
	} {
		pairs, err := envparse.Parse([]byte(tt.in), tt.format)
		var got []string
		for _, p := range pairs {
			got = append(got, p.Name+"="+p.Value)
		}
		if err != nil || !cmp.Equal(got, tt.want) {
			t.Errorf("Parse(%q, %s) = %q, %v; want %q", tt.in, tt.format, got, err, tt.want)
		}
	}
}

func TestErrors(t *testing.T) {
	for name, tt := range map[string]struct {
		format   envparse.Format
		in, want string
	}{
		"blank before =":       {envparse.Auto, "A=1\nB = hidden", "line 2: there is a blank"},
		"text after a quote":   {envparse.Auto, "A=1\nB=\"hidden\" # c", "line 2, B: there is text after"},
		"blank after a quote":  {envparse.Auto, `A="hidden", B=2`, "remove the blank"},
		"comma inside JSON":    {envparse.Auto, `A={"dn":"CN=hidden,OU=b"}`, "ambiguous"},
		"two commas":           {envparse.Auto, "A=hidden,,B=2", "ambiguous"},
		"CR line ends":         {envparse.Auto, "A=hidden\rB=2\r", "carriage return"},
		"CR after a comment":   {envparse.Lines, "# blue\rA=hidden\rB=2\r", "carriage return"},
		"Latin-1":              {envparse.Auto, "A=1\nB=hidden\xe4", "line 2, B: the value is not UTF-8"},
		"unpadded base64":      {envparse.Auto, "A=" + strings.Repeat("QUJD", 16) + "\nQUJD\n", "wrapped base64 in A"},
		"long variable":        {envparse.Auto, "A=" + strings.Repeat("x", envparse.MaxVariable-2), "128 KiB"},
		"long input":           {envparse.Auto, strings.Repeat("\n", envparse.MaxInput+1), "4 MiB"},
		"dropped text":         {envparse.Comma, "A=1,hidden,B=2", "after A"},
		"line break in a name": {envparse.Comma, "A=hidden,\nB=2", "line break"},
		"bare double quote":    {envparse.Comma, `A=hid"hidden`, "single quotes"},
		"escaped backslash":    {envparse.Comma, `A="hidden\\"`, "never closed"},
		"export in lines":      {envparse.Lines, "export A=hidden", "name is not valid"},
		"dash in dotenv":       {envparse.Dotenv, "A=1\na-b=hidden\nZ=hidden", "line 2, a-b"},
		"bare dotenv name":     {envparse.Dotenv, "A=1\nhidden", "line 2"},
		"final escaped quote":  {envparse.Dotenv, `A="say \"hidden\""`, "other kind of quotes"},
		"expansion bomb":       {envparse.Dotenv, "A=hidden\n" + strings.Repeat("A=$A$A\n", 64), "expand to over"},
		"broken JSON":          {envparse.Auto, "{\n\"A\": hidden}", "line 2"},
		"two objects":          {envparse.JSON, "{}\n{\"A\":\"hidden\"}", "line 2"},
		"JSON list":            {envparse.JSON, `["hidden"]`, "JSON object"},
		"JSON name":            {envparse.JSON, "{\n\"hidden name\":1}", "line 2: the name"},
		"lone surrogate":       {envparse.JSON, `{"A":"hidden\ud800"}`, "not valid Unicode"},
		"envelope, no value":   {envparse.JSON, `{"success":true,"result":[{"name":"A"}]}`, "malformed"},
		"envelope, no message": {envparse.JSON, `{"success":false}`, "errorMessage"},
		"unknown format":       {"yaml", "A=hidden", "unknown format"},
	} {
		t.Run(name, func(t *testing.T) {
			pairs, err := envparse.Parse([]byte(tt.in), tt.format)
			wantError(t, pairs, err, tt.want)
		})
	}
}

func ExampleParse() {
	pairs, _ := envparse.Parse([]byte("# team blue\nUSER=app\nDSN=Server=db;Key=pa$$==\n"), envparse.Auto)
	fmt.Println(pairs)
	_, err := envparse.Parse([]byte("HOSTS=a,b,PORT=5432"), envparse.Auto)
	fmt.Println(err)
	// Output:
	// [{USER app} {DSN Server=db;Key=pa$$==}]
	// line 1, HOSTS: it is ambiguous which commas separate pairs; quote the value, or print a pair a line and set `format: lines`
}
