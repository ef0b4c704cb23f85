package steps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-tf/sluice/envparse"
	"github.com/sluice-tf/sluice/internal/secret"
	"github.com/sluice-tf/sluice/internal/secret/stores"
	"github.com/sluice-tf/sluice/workflow"
)

// Two of the services that a secrets step reads from.
const (
	AzureKeyVault  = "azure-keyvault"
	HashiCorpVault = "vault"
)

// Vaults is the server's way to its secret services.
type Vaults struct {
	Stores map[string]secret.Store // by the step's `from`
	// Azure and Vault, if set, replace those two entries of Stores.
	Azure, Vault secret.Store
	// Reads is shared by the projects of one command. If it is nil, each reads for itself.
	Reads *secret.Reads
	// Record notes a fetch, and the secrets that it read. If it fails, they are not used.
	Record func(ctx context.Context, service, vault string, read []secret.Secret, fetchErr error) error
}

func (v Vaults) store(name storeName) secret.Store {
	return cmp.Or(map[storeName]secret.Store{AzureKeyVault: v.Azure, HashiCorpVault: v.Vault}[name], v.Stores[string(name)])
}

// storeName names a row of the table of stores.
type storeName string

// Values implements [schema.Enum].
func (storeName) Values() []string { return stores.Names() }

func (n storeName) kind() stores.Kind { return stores.Named(string(n)) }

// secretsStep sets the secrets of the vaults that a team's reference file
// names. The file only selects among what Allow grants.
type secretsStep struct {
	common
	naming
	From     storeName    `yaml:"from,required"`
	Allow    []allowEntry `yaml:"allow,required,single"`
	File     string       `yaml:"file"`
	Required bool         `yaml:"required"`
	VaultURL string       `yaml:"vault_url"`
}

func (s *secretsStep) Check() error {
	kind := s.From.kind()
	switch {
	case len(s.Allow) == 0:
		return s.At("allow").Errorf("list the vaults that a repository may name, as in \"kv-${BASE_REPO_NAME}\"")
	case strings.Contains(s.File, "/"):
		return s.At("file").Errorf("give a file's name alone; the nearest such file counts")
	case s.Has("vault_url") && kind.CheckURL == nil:
		return s.At("vault_url").Errorf("this is for Azure; another store's address comes from the server's environment, such as VAULT_ADDR")
	case s.Has("vault_url"):
		if err := kind.CheckURL(s.VaultURL); err != nil {
			return s.At("vault_url").Errorf("%w", err)
		}
	}
	for _, entry := range s.Allow {
		if err := cmp.Or(entry.check(), s.checkSpelling(entry.sample(), entry.Requirements)); err != nil {
			return s.At("allow").Errorf("%w", err)
		}
	}
	s.File = cmp.Or(s.File, kind.File)
	return s.checkNames()
}

func (s *secretsStep) run(ctx context.Context, p *Project, env workflow.Env) (outcome workflow.Outcome, err error) {
	file, refs, err := readReferences(p.Tree, p.Dir, s.File)
	switch {
	case p.Pull.Fork && s.Required:
		return outcome, errors.New("a pull request from a fork gets no secrets; push the branch to the repository itself")
	case p.Pull.Fork:
		return workflow.Outcome{Notes: []string{"A pull request from a fork gets no secrets."}}, nil
	case err != nil:
		return outcome, err
	case len(refs) == 0:
		return s.withoutReference(p, file)
	}
	granted, err := s.grantFor(p)
	if err != nil {
		return outcome, err
	}
	requests, err := s.resolve(p, granted, refs)
	if err != nil {
		return outcome, err
	}

	var (
		pairs   []envparse.Pair
		vaults  []string
		sources = map[string]string{} // each variable's vault
	)
	for _, request := range requests {
		vault := request.Vault
		request.Step = p.secretsIdentity(ctx, env)
		contents, err := s.read(ctx, p, granted, request)
		if err != nil {
			return outcome, err
		}
		if pairs, err = s.merge(pairs, vault, contents.Secrets); err != nil {
			return outcome, err
		}
		for _, read := range contents.Secrets {
			sources[s.prefixed(read.Variable)] = vault
		}
		for _, skipped := range contents.Skipped {
			outcome.Notes = append(outcome.Notes, fmt.Sprintf("Skipped `%s` in `%s`: %s.", skipped.Name, vault, skipped.Reason))
		}
		vaults = append(vaults, vault)
	}
	sources[s.Into] = strings.Join(vaults, ", ")
	vars, err := s.variables(pairs, nil)
	if err = cmp.Or(err, checkUnreserved(vars, env)); err != nil {
		return outcome, err
	}
	for i, v := range vars {
		vars[i].Source = string(s.From) + " " + sources[v.Name]
	}
	masks, public := s.masks(pairs, nil)
	p.unhide(public)
	masks = p.hide(masks...)
	set := fmt.Sprintf("`secrets` set %s from `%s`.", listNames(vars), strings.Join(vaults, "`, `"))
	return workflow.Outcome{Set: vars, Notes: slices.Concat([]string{set}, outcome.Notes, noteTooShort(masks, true))}, nil
}

// resolve checks every reference against the grant, before any request is sent.
func (s *secretsStep) resolve(p *Project, granted grant, refs []reference) (requests []secret.Request, _ error) {
	for _, ref := range refs {
		vault, err := p.Vaults.store(s.From).Resolve(ref.text, s.VaultURL)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", ref.place, err)
		}
		globs, err := granted.admit(vault)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", ref.place, err)
		}
		// A later step reads anew, since one in between may have written to the vault.
		scope := secret.Key(append(globs, string(s.From), s.At("").Path)...)
		requests = append(slices.DeleteFunc(requests, func(r secret.Request) bool { return r.Vault == vault }),
			secret.Request{Vault: vault, VaultURL: s.VaultURL, Reads: p.Vaults.Reads, Grant: scope})
	}
	return requests, nil
}

// read fetches a vault, and records that for this project even if the read is shared.
func (s *secretsStep) read(ctx context.Context, p *Project, granted grant, request secret.Request) (secret.Contents, error) {
	contents, err := p.Vaults.store(s.From).Fetch(ctx, request)
	if err = errors.Join(err, p.Vaults.Record(context.WithoutCancel(ctx), string(s.From), request.Vault, contents.Secrets, err)); err != nil {
		return secret.Contents{}, err
	}
	selected, err := granted.admitSelected(contents.Secrets)
	if err != nil {
		return secret.Contents{}, fmt.Errorf("`%s` selects too much: %w", request.Vault, err)
	}
	p.noteUse(s, append(selected, request.Vault))
	return contents, nil
}

// secretsIdentity returns what the earlier steps have set up, for a store to sign in with.
func (p *Project) secretsIdentity(ctx context.Context, env workflow.Env) secret.Step {
	set := secret.Environ{}
	for _, v := range env.Variables() {
		if v.Origin != workflow.Inherited && v.Origin != workflow.Fact {
			set[v.Name] = v.Value
		}
	}
	return secret.Step{Env: set, ReadFile: func(path string) ([]byte, error) {
		if data := p.readAsStep(ctx, path); len(data) > 0 {
			return data, nil
		}
		return nil, errors.New("it is missing, empty or withheld from steps")
	}}
}

// withoutReference is the outcome when the reference file is missing ("") or
// empty. Most such projects need no secret, so unless the file seems misnamed,
// it is mentioned only if a later step fails.
func (s *secretsStep) withoutReference(p *Project, file string) (workflow.Outcome, error) {
	why := fmt.Sprintf("`%s` names no vault; write a vault on a line of its own.", file)
	var misnamed bool
	if file == "" {
		why = fmt.Sprintf("there is no `%s` in `%s` or a directory above it.", s.File, p.Dir)
		var similar string
		similar, misnamed = nearMiss(p.Tree, p.Dir, s.File)
		if similar != "" {
			why += fmt.Sprintf(" If that is what it is meant to be, rename `%s`.", similar)
		}
	}
	remark := []string{"No reference to a vault was found, so `secrets` set nothing: " + why}
	switch {
	case s.Required:
		return workflow.Outcome{}, fmt.Errorf("no `%s` names a vault, and the workflow requires one: %s", s.File, why)
	case misnamed:
		return workflow.Outcome{Warnings: remark}, nil
	}
	p.failureNotes = append(p.failureNotes, remark...)
	return workflow.Outcome{}, nil
}

// merge adds one vault's secrets to those of earlier lines, which they replace.
func (s *secretsStep) merge(pairs []envparse.Pair, vault string, secrets []secret.Secret) ([]envparse.Pair, error) {
	owners := map[string]string{}
	var added []envparse.Pair
	for _, sec := range secrets {
		name := s.prefixed(sec.Variable)
		if other, taken := owners[name]; taken {
			return nil, fmt.Errorf("the secrets `%s` and `%s` in `%s` both set `%s`. The vault's owner can rename one.", other, sec.Name, vault, name)
		}
		if err := (envparse.Pair{Name: cmp.Or(s.Into, name), Value: sec.Value}).Check(); err != nil {
			return nil, fmt.Errorf("the secret `%s` in `%s` cannot be a variable: %w. The vault's owner can change it.", sec.Name, vault, err)
		}
		owners[name], added = sec.Name, append(added, envparse.Pair{Name: sec.Variable, Value: sec.Value})
	}
	return append(slices.DeleteFunc(pairs, func(p envparse.Pair) bool { return owners[s.prefixed(p.Name)] != "" }), added...), nil
}

// checkUnreserved refuses the names that would steer later steps.
func checkUnreserved(vars []workflow.Variable, env workflow.Env) error {
	reserved := map[string]bool{"PATH": true, "HOME": true, "TMPDIR": true, "ENV": true, "BASH_ENV": true}
	for _, v := range stated(env) {
		reserved[v.Name] = true
	}
	for _, v := range vars {
		if reserved[v.Name] || slices.ContainsFunc([]string{"LD_", "DYLD_", "TF_CLI_"}, func(p string) bool { return strings.HasPrefix(v.Name, p) }) {
			return fmt.Errorf("a secret may not set `%s`, which the server or an `env` step controls. The vault's owner can rename the secret.", v.Name)
		}
	}
	return nil
}
