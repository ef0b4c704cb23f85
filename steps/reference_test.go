package steps_test

import (
	"strings"
	"testing"
)

func TestFailedPlanSaysThatNoReferenceWasFound(t *testing.T) {
	t.Parallel()
	k := newTenant(t)
	for name, tt := range map[string]struct {
		files files
		want  []string
	}{
		"missing":           {files{"README.md": "", "app/keyvault.tf": ""}, []string{"no `KeyVault.ref` in `app` or a directory above it", "!rename"}},
		"empty":             {files{"app/KeyVault.ref": "# kv-blue\n", "KeyVault.ref": "kv-blue"}, []string{"`app/KeyVault.ref` names no vault"}},
		"saved by Notepad":  {files{"KeyVault.ref.txt": "kv-blue"}, []string{"no `KeyVault.ref` in", "rename `KeyVault.ref.txt`"}},
		"another extension": {files{"app/KeyVault.txt": "kv-blue"}, []string{"rename `app/KeyVault.txt`"}},
		"a typo":            {files{"app/key-valt.ref": "kv-blue"}, []string{"rename `app/key-valt.ref`"}},
		"a dot file":        {files{"app/.keyvault.ref": "kv-blue"}, []string{"rename `app/.keyvault.ref`"}},
		"the other service": {files{"Vault.ref": "kv-blue"}, []string{"rename `Vault.ref`"}},
	} {
		t.Run(name, func(t *testing.T) {
			tt.files["app/main.tf"] = `variable "db_password" {}`
			p := k.project(t, tt.files)
			setup := specsOf(t, k.workflow("", ""))[:1]
			_, results, err := p.Plan(t.Context(), setup, specsOf(t, "[plan]"))
			expect(t, transcript(results, err), append(tt.want, "No value for required variable", "No reference to a vault was found")...)

			expect(t, plan(t, p, k.workflow("", ", required: true")), tt.want...)
			// Most projects that have no reference need none, but a variable's default may hide a misnamed one.
			_, results, err = p.Plan(t.Context(), setup, specsOf(t, "[run: echo planned]"))
			silent := name == "missing" || name == "empty" || name == "the other service"
			if got := transcript(results, err); strings.Contains(got, "No reference") == silent {
				t.Errorf("a plan that succeeds says %q", got)
			}
		})
	}
}
