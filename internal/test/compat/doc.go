// Package compat holds today's code to the last release, and to what any release has stored. Its tests build them from the git history.
//
// A test of stored state has the release set an application up, and today's binary take over:
//
//	a := newApp(t, config)            // a namespace, and the RBAC that the release's chart derives
//	a.release("run").exits(0)
//	a.today("run").changes("Deployment/shop restarted")
//	a.wantSettled()                   // a plan finds nothing, and a run sends no write
package compat
