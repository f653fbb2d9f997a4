package config

// Database is a database to wait for and migrate, with either sql or commands.
type Database struct {
	// Its name in the report and in workloads.
	Name string `yaml:"name,required"`
	// How to reach it. Needed by sql; beside commands it gives waiting and a lock.
	Connection *Connection `yaml:"connection"`
	// Migration files for Slipway to apply.
	SQL *SQL `yaml:"sql"`
	// The application's own migration commands.
	Commands *Commands `yaml:"commands"`
}

// Connection is a URL, separate fields, or a URL with fields that override it.
type Connection struct {
	// A postgres:// or mysql:// URL.
	URL Value `yaml:"url"`
	// The kind of server. By default the URL's scheme, or postgres.
	Engine Engine `yaml:"engine"`
	// The server's name or address.
	Host Value `yaml:"host"`
	// The server's port. By default, the engine's usual one.
	Port Value `yaml:"port"`
	// The database's name on the server.
	Database Value `yaml:"database"`
	// The user to connect as.
	User Value `yaml:"user"`
	// The user's password. A literal is refused.
	Password Value `yaml:"password"`
	// How the connection is encrypted.
	TLS TLS `yaml:"tls"`
	// Whether a transaction pooler stands before the server. Under auto, any proxy counts as one.
	Pooler Pooler `yaml:"pooler" default:"auto"`
}

// Pooler says whether a connection keeps one server session.
type Pooler string

// The poolers.
const (
	PoolerAuto        Pooler = "auto"
	PoolerNone        Pooler = "none"
	PoolerTransaction Pooler = "transaction"
)

func (Pooler) choices() []string { return []string{"auto", "none", "transaction"} }

// Engine is a kind of database server.
type Engine string

func (Engine) choices() []string { return []string{"postgres", "mysql"} }

// TLS secures a database connection.
type TLS struct {
	// As PostgreSQL's sslmode. By default the URL's, else verify-full with a ca, else prefer.
	Mode TLSMode `yaml:"mode"`
	// The CA to trust, as PEM. By default, the system's.
	CA Value `yaml:"ca"`
	// A client certificate, as PEM.
	Cert Value `yaml:"cert"`
	// The client certificate's key, as PEM. A literal is refused.
	Key Value `yaml:"key"`
}

// TLSMode says how much of the server's identity is checked.
type TLSMode string

func (TLSMode) choices() []string {
	return []string{"disable", "prefer", "require", "verify-ca", "verify-full"}
}

// Value is a literal, a key of a Secret, a file or an environment variable.
type Value struct {
	Literal string `yaml:",short"`
	// A Secret, read on each attempt so that it may appear late.
	Secret string `yaml:"secret"`
	// The key inside the Secret.
	Key string `yaml:"key"`
	// The Secret's namespace, if it is not the Job's.
	Namespace string `yaml:"namespace"`
	// A file's path.
	File string `yaml:"file"`
	// An environment variable's name.
	Env string `yaml:"env"`
}

// IsSet reports whether the config gives the value at all.
func (v Value) IsSet() bool { return v != Value{} }

// SQL is a directory of migration files.
type SQL struct {
	// The directory.
	Path string `yaml:"path" default:"/migrations"`
	// The tool that the files are written for. By default it is detected; plain never is.
	Format SQLFormat `yaml:"format"`
	// The history table. By default, the tool's own.
	Table string `yaml:"table"`
	// On a database with tables and no history, the files up to this version are recorded, not run. 0 runs them all.
	Baseline *int64 `yaml:"baseline"`
	// Whether to keep each applied file's checksum, and refuse an edited one. Always on for plain.
	Checksums bool `yaml:"checksums" default:"true"`
	// Whether to apply a file that is older than the newest applied one.
	AllowOutOfOrder bool `yaml:"allowOutOfOrder"`
	// How long a statement may queue for a table lock before it steps aside and tries again.
	LockTimeout Duration `yaml:"lockTimeout" default:"2s"`
}

// SQLFormat is a migration tool's layout of files and history.
type SQLFormat string

func (SQLFormat) choices() []string { return []string{"goose", "golang-migrate", "dbmate", "plain"} }

// Commands are an application's own migration commands. Each is an argv list; no shell runs.
type Commands struct {
	// The workload whose container the commands run in. Without it they are child processes of the Job.
	From *From `yaml:"from"`
	// Asks what the database needs. Without it, upgrade runs every time.
	Status *Status `yaml:"status"`
	// Sets up an empty database.
	Init []string `yaml:"init"`
	// Brings the database up to date.
	Upgrade []string `yaml:"upgrade,required"`
	// Completes an upgrade once no old pod is left.
	Finish []string `yaml:"finish"`
	// Whether the old pods are stopped before init or upgrade runs. It needs connection.
	Offline bool `yaml:"offline"`
	// Whether the previous release does not use what the commands remove, so that a rollback to it may start.
	RemovesUnused bool `yaml:"removesUnused"`
	// The ConfigMap that remembers a migration, so that its restart is never lost.
	// By default WORKLOAD-slipway-DATABASE, or slipway-DATABASE without from.
	Record string `yaml:"record"`
}

// From is the container that a child Job is cloned from.
type From struct {
	Target
	// The container's name. By default, the pod's default or first container.
	Container string `yaml:"container"`
	// Labels for the child's pod, which has none of the workload's. A NetworkPolicy may need some.
	Labels map[string]string `yaml:"labels"`
	// Containers of the workload to keep beside the command, as native sidecars. A database proxy is one.
	Sidecars []string `yaml:"sidecars"`
	// Volumes of the workload to leave out, such as a claim that only one node can mount.
	WithoutVolumes []string `yaml:"withoutVolumes"`
}

// Status is a command that tells what a database needs.
type Status struct {
	// The command.
	Run []string `yaml:"run,required"`
	// The first match wins. Otherwise exit 0 is current and anything else is retried.
	States []State `yaml:"states"`
}

// State maps an answer of the status command to the work that it asks for.
type State struct {
	// The exit code to match.
	ExitCode int `yaml:"exitCode,required"`
	// Text that the output must also contain.
	Output string `yaml:"output"`
	// The work to do.
	Needs Need `yaml:"needs,required"`
}

// Need is the work that a status asks for.
type Need string

// The needs.
const (
	NeedsInit        Need = "init"
	NeedsUpgrade     Need = "upgrade"
	NeedsFinish      Need = "finish"
	NeedsFinishFirst Need = "finishFirst"
	NeedsNothing     Need = "nothing"
)

func (Need) choices() []string {
	return []string{"init", "upgrade", "finish", "finishFirst", "nothing"}
}
