package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
)

func TestEveryAtlantisFlag(t *testing.T) {
	rows := table(t, "atlantis-flags.txt")
	inDirectory(t, map[string]string{"empty.yaml": "", "repos.yaml": "repos: []"})
	defaults, _, _ := loaded(nil)
	for _, row := range rows {
		row = append(row, "")
		name, kind, class := row[0], row[1], row[2]
		value := cmp.Or(row[3], map[string]string{"bool": "true", "int": "7", "string": "x", "list": "x,y"}[kind])
		args := []string{"--" + name, value}
		if kind == "bool" {
			args = []string{strings.TrimSuffix("--"+name+"="+value, "=true")}
		}
		twin := map[string]string{
			"ssl-cert-file": "SLUICE_SSL_KEY_FILE=twin", "ssl-key-file": "SLUICE_SSL_CERT_FILE=twin",
			"web-basic-auth": "SLUICE_WEB_PASSWORD=twin", "web-password": "SLUICE_WEB_BASIC_AUTH=true",
		}[name]
		variable := "ATLANTIS_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_")) + "=" + value

		t.Run(name, func(t *testing.T) {
			s, warnings, err := loaded([]string{twin}, args...)
			switch warned := fmt.Sprint(errors.Join(warnings...)); {
			case class == "stops":
				_, advice, _ := strings.Cut(fmt.Sprint(err), "--"+name+" is not supported: ")
				wantSaid(t, advice, "; ")
			case err != nil:
				t.Fatal(err)
			case class == "warns":
				wantSaid(t, warned, "--"+name+" is ignored: ")
			case strings.Contains(warned, "ignored"), reflect.DeepEqual(s, defaults):
				t.Errorf("the flag has no effect: %s", warned)
			}

			same := func(source string, environ ...string) {
				got, gotWarnings, gotErr := loaded(append(environ, twin))
				if got.configFile = s.configFile; !reflect.DeepEqual(got, s) || fmt.Sprint(gotWarnings, gotErr) != fmt.Sprint(warnings, err) {
					t.Errorf("%s acts unlike the flag: %v, %v", source, gotWarnings, gotErr)
				}
			}
			same("the variable", variable)
			if err := os.WriteFile("server.yaml", []byte(name+": '"+value+"'"), 0o600); err != nil {
				t.Fatal(err)
			}
			same("the key", "SLUICE_CONFIG=server.yaml")
		})
	}
}

func TestEveryAtlantisKey(t *testing.T) {
	const server, repo = "repos.yaml", "atlantis.yaml"
	places := map[string]map[string]string{
		"server":   {server: "{%s}"},
		"rule":     {server: "{workflows: {w: {}}, repos: [{id: /.*/, %s}]}"},
		"repo":     {repo: "{version: 2, %s}"},
		"project":  {repo: "{version: 3, projects: [{dir: other, name: other}, {dir: a, %s}]}"},
		"workflow": {server: "{workflows: {w: {%s}}}", repo: "{version: 3, workflows: {w: {%s}}}"},
		"step":     {server: "{workflows: {w: {apply: {steps: [%s, apply]}}}}", repo: "{version: 3, workflows: {w: {apply: {steps: [%s, apply]}}}}"},
	}
	for _, row := range table(t, "atlantis-keys.txt") {
		if len(places[row[0]]) == 0 {
			t.Fatalf("unknown place %q", row[0])
		}
		for file, frame := range places[row[0]] {
			inDirectory(t, map[string]string{file: fmt.Sprintf(frame, row[2])})
			said, ok := sluice(t, nil, "validate", "--checkout-strategy=merge", file)
			class := "works"
			if !ok {
				class = "stops"
			} else if strings.Contains(said, "warning: ") {
				class = "warns"
			}
			if class != row[1] {
				t.Errorf("%s in %s %s:\n%s", row[2], file, class, said)
			} else if class != "works" {
				wantSaid(t, said, file+":1: ", row[3])
			}
		}
	}
}
