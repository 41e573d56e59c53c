package config

// Schedule is a source of firings.
type Schedule struct {
	Cron     string `yaml:"cron,omitempty" required:"true" doc:"Five fields as in crontab, six with the seconds first as in Spring, or a name such as @daily"`
	Timezone string `yaml:"timezone,omitempty" doc:"Such as Europe/Paris; default: UTC"`
	Missed   string `yaml:"missed,omitempty" enum:"last,all,none" doc:"Which firings to make up for after nothing could run; default: last"`
}
