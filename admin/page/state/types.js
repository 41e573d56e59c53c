// The JSON of the routes, as far as the page reads it. Times are RFC 3339 text.

/**
 * @typedef {"good" | "info" | "warn" | "bad" | "idle"} Tone
 *
 * @typedef {{id: string, state: string, age_seconds: number}} Item
 * @typedef {{name: string, state: string, error?: string, in_flight: number, items?: Item[]}} Service
 * @typedef {{services: Service[], stop_began?: string}} Phase
 * @typedef {{name: string, workers: number, in_flight: number, queued: number, queue_capacity: number,
 *   blocked: number, done: number, failed: number, rejected: number, dropped: number}} Pool
 * @typedef {{state: string, took_seconds: number, lost: number, items?: Item[]}} ServiceReport
 * @typedef {{exit_code: number, errors?: string[], finished: number, handed_back: number, lost: number,
 *   phases: {services: ServiceReport[]}[]}} Report
 * @typedef {{reason: string, began: string, elapsed_seconds: number, aborted: boolean}} Stop
 *
 * @typedef {{cause: string, since: string, detail: string}} Stall
 * @typedef {{reason?: string, since: string, by: string}} Pause
 * @typedef {{cron: string, timezone: string, next?: string, last?: string}} Schedule
 * @typedef {{pending: number, capped: boolean, waiting: number, dead: number, oldest?: string, schedule?: Schedule}} Backlog
 * @typedef {{down: number, outages?: {partition: string, since: string, error: string}[]}} Partitions
 * @typedef {{name: string, workers: number, paused: boolean, fleet_pause?: Pause, throttled: boolean,
 *   in_flight: number, queued: number, stuck: number, done: number, retried: number, dead: number, handed_back: number,
 *   last_error?: string, last_error_key?: string, last_error_at?: string, outage?: string, stall?: Stall, partitions?: Partitions,
 *   durations: {count: number, sum_seconds: number}, backlog?: Backlog, backlog_at?: string, backlog_error?: string}} Task
 *
 * @typedef {{state: string, time: string, uptime_seconds: number, budget_seconds: number, lame_duck_seconds: number,
 *   stop?: Stop, report?: Report, phases: Phase[], tasks: Task[], pools: Pool[], log_dropped?: number, reload_error?: string,
 *   exposed: string[], can_skip?: boolean}} Status
 *
 * @typedef {{key: string, id?: string, state: string, attempts: number, error?: string,
 *   died?: string, next_attempt?: string, blocked_by?: string}} Row
 * @typedef {{items: Row[], more: boolean, next?: string}} RowPage
 * @typedef {{groups: {state: string, error: string, count: number}[], more: boolean, capped: boolean}} ErrorGroups
 * @typedef {{at: string, attempt: number, outcome: string, error?: string, duration_ms?: number,
 *   host?: string, status?: number, reply?: string}} Attempt
 * @typedef {Row & {reason: string, history_kept: boolean, history: Attempt[]}} Story
 *
 * @typedef {{id: string, host: string, pid: number, version: string, started: string, last_seen: string, self?: boolean,
 *   tasks: {name: string, rate: number, paused: boolean, stall?: Stall}[]}} Process
 * @typedef {{time: string, tasks: {name: string, pause?: Pause, error?: string}[], processes: Process[]}} Fleet
 */

export {};
