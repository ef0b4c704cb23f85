package command

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-tf/sluice/steps"
)

// checkTeams applies team_authz if there is one, and else the team allowlist.
func (j *job) checkTeams(ctx context.Context) (err error) {
	scripted := j.Config.TeamAuthz.Command != ""
	var allowed []string // for a script, the teams to look for on a forge that cannot list them
	for _, rule := range j.host.Teams {
		if scripted || rule.Command == "*" || rule.Command == j.inv.name {
			allowed = append(allowed, rule.Team)
		}
	}
	if !scripted && (len(j.host.Teams) == 0 || slices.Contains(allowed, "*")) {
		return nil
	}
	if j.teams, err = ask(ctx, func() ([]string, error) { return j.host.MemberOf(ctx, j.pull.Repo, j.Event.User, allowed) }); err != nil {
		return err
	}

	if scripted {
		err = j.askScript(ctx, map[string]string{})
	} else if !slices.ContainsFunc(j.teams, func(team string) bool {
		return slices.ContainsFunc(allowed, func(a string) bool { return strings.EqualFold(a, team) })
	}) {
		err = fmt.Errorf("`%s` is in no team that may run `%s`; ask someone who is to comment", j.Event.User, j.inv.name)
	}
	if err != nil && j.auto() {
		return passOver(err.Error())
	}
	return err
}

// askScript allows the command if team_authz succeeds and prints "pass" last.
// The script has a session of its own, in which no team's code has run.
func (j *job) askScript(ctx context.Context, vars map[string]string, read ...string) (err error) {
	session, err := j.Sandbox.Open(read...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, session.Close()) }()

	authz := j.Config.TeamAuthz
	args := []string{j.inv.name, j.pull.Repo.FullName()}
	for _, team := range j.teams {
		args = append(args, j.pull.Repo.Owner+"/"+team)
	}
	vars["COMMAND_NAME"] = j.inv.name
	result, _ := j.stepsJob(session).RunScript(ctx, "team_authz", steps.Script{
		Command: strings.Join(append([]string{authz.Command}, authz.Args...), " "), Args: args, Vars: vars,
	})
	output := strings.TrimSpace(result.Output)
	if result.Err == nil && strings.EqualFold(strings.TrimSpace(output[strings.LastIndex(output, "\n")+1:]), "pass") {
		return nil
	}
	j.log.Info("team_authz refused", "user", j.Event.User, "error", result.Err, "output", output)
	return fmt.Errorf("the server's `team_authz` does not let `%s` run `%s` here; the platform team can say who may", j.Event.User, j.inv.name)
}
