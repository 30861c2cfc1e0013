package sharepoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark-sync/tidemark/shared/access"
	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
	"github.com/tidemark-sync/tidemark/shared/internal/rest"
)

const (
	userFields = "?$select=mail,userPrincipalName&$top=999"
	roleHidden = "Member.Read.Hidden"
)

// directoryMembers returns the people in any group but a site group.
func (s *Source) directoryMembers(ctx context.Context, group string) ([]string, error) {
	if s.isAllUsers(group) {
		// Guests belong to Everyone only by a setting of the tenant's, which is off by default.
		return s.users(ctx, group, "/users"+userFields+"&$filter="+url.PathEscape("userType eq 'Member'"))
	}
	id, owners := strings.CutSuffix(strings.TrimPrefix(strings.ToLower(group), access.Group("")), ownersSuffix)
	link := "/groups/" + url.PathEscape(id)
	if owners {
		return s.users(ctx, group, link+"/owners"+userFields)
	}
	users, err := s.users(ctx, group, link+"/transitiveMembers"+userFields)
	if err != nil || len(users) > 0 {
		return users, err
	}
	return nil, s.confirmEmpty(ctx, group, link)
}

// confirmEmpty fails for a group that may only look empty, because its members are hidden.
func (s *Source) confirmEmpty(ctx context.Context, group, link string) error {
	roles, err := s.graph.signIn.roles(ctx)
	if err != nil || slices.Contains(roles, roleHidden) {
		return err
	}
	var found struct{ Visibility string }
	err = s.graph.do(ctx, rest.Request{What: "read " + group, URL: link + "?$select=visibility", Cost: costItem}, &found)
	if err == nil && strings.EqualFold(found.Visibility, "HiddenMembership") {
		return errclass.Errorf(errclass.ErrPermanent, "the members of %s are hidden: grant the app the Microsoft Graph application permission %s", group, roleHidden)
	}
	return err
}

// users returns the people in a collection of directory objects.
func (s *Source) users(ctx context.Context, group, link string) ([]string, error) {
	what := "list the members of " + group
	objects, err := all[directoryObject](ctx, s.graph, rest.Request{What: what, URL: link, Cost: costList})
	if refused(err) {
		return nil, errclass.Errorf(errclass.ErrPermanent, "%s: HTTP %d; %s, and %s if its membership is hidden", what, rest.StatusOf(err), adviceDirectory, roleHidden)
	}
	var users []string
	for _, object := range objects {
		if object.Type != "" && object.Type != "#microsoft.graph.user" {
			continue
		}
		name := cmp.Or(object.Mail, object.UserPrincipalName)
		if name == "" {
			return nil, errclass.Errorf(errclass.ErrPermanent, "%s: Graph withholds their addresses; %s", what, adviceDirectory)
		}
		users = append(users, access.User(name))
	}
	return users, err
}

// collectionGroups finds a site collection by its GUID each time, since another may take its address.
func (s *Source) collectionGroups(ctx context.Context, guid string) ([]siteGroup, error) {
	var found siteResource
	err := s.graph.do(ctx, rest.Request{What: "find site collection " + guid, URL: sitePath(s.address.host+","+guid) + siteFields, Cost: costItem}, &found)
	if err != nil {
		return nil, err
	}
	host, at := locationOf(found.WebURL)
	top := site{ID: found.ID, Path: at}
	if host != s.address.host {
		return nil, errclass.Errorf(errclass.ErrPermanent, "site collection %s is on %q: add a source for that host", guid, host)
	}
	if s.rest == nil {
		return nil, errclass.Errorf(errclass.ErrPermanent, "%s", adviceCertificate)
	}
	complete, err := s.seesAllGrants(ctx, &top, true)
	if err != nil {
		return nil, err
	}
	if !complete {
		return nil, errclass.Errorf(errclass.ErrPermanent, "the groups of %s show all their members only to an app with full control: %s", top, remedyFullControl)
	}
	return s.siteGroups(ctx, at)
}

// siteGroups asks SharePoint itself, since Graph does not list their members.
func (s *Source) siteGroups(ctx context.Context, at path) ([]siteGroup, error) {
	what := fmt.Sprintf("list the groups of %s", site{Path: at})
	groups, err := all[siteGroup](ctx, s.rest, rest.Request{
		What: what, Cost: costPermissions,
		URL: at.escaped() + "/_api/web/SiteGroups?$expand=Users&$select=Id,Users/Email,Users/LoginName&$top=5000",
	})
	return groups, explainSiteAPI(what, err)
}

// explainSiteAPI gives the remedy for a failure of SharePoint's own API.
func explainSiteAPI(what string, err error) error {
	switch {
	case refused(err) || rest.StatusOf(err) != 0 && errors.Is(err, errclass.ErrAuth):
		return errclass.Errorf(errclass.ErrPermanent, "%s: HTTP %d; grant the app Sites.FullControl.All "+
			"under API permissions > SharePoint, as well as under Microsoft Graph", what, rest.StatusOf(err))
	case notFound(err): // Graph has just shown the site, so this does not say that it is gone.
		return errclass.Errorf(errclass.ErrPermanent, "%s: HTTP %d; check site_endpoint", what, rest.StatusOf(err))
	}
	return err
}

// siteGroupMembers reports false if none of the groups has the number.
func (s *Source) siteGroupMembers(groups []siteGroup, number string) (members []string, exists bool) {
	at := slices.IndexFunc(groups, func(group siteGroup) bool { return strconv.Itoa(group.ID) == number })
	if at < 0 {
		return nil, false
	}
	for _, user := range groups[at].Users {
		if principal := s.principalOfClaim(user.LoginName, user.Email); principal != "" {
			members = append(members, principal)
		}
	}
	return members, true
}
