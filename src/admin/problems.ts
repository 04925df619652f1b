/** Each is a value of the `condition` label of `autorizador_problems`, and has a rule in deploy/alerts.yml. */
export const statusConditions = [
  'heartbeat_missing',
  'master_key_missing',
  'issuer_not_loaded',
  'link_down',
  'circuit_open',
  'issuer_degraded',
  'discrepancy',
  'reversal_overdue',
  'issuer_not_configured',
  'settlement_overdue',
  'batch_out_of_balance',
  'reversal_not_in_totals',
  'completion_failed',
  'statement_late',
  'statement_gap',
  'statement_rejected',
  'cases_open',
  'data_loss_unreconciled',
  'contradictory_response',
  'certificate_expiring',
  'webhooks_overdue',
] as const

export type StatusCondition = (typeof statusConditions)[number]

/** One occurrence of a condition that needs an operator. */
export type Problem = readonly [condition: StatusCondition, text: string]

export function countProblems(problems: readonly Problem[]): Record<StatusCondition, number> {
  const counts = statusConditions.map((name) => [name, problems.filter(([each]) => each === name).length])
  return Object.fromEntries(counts)
}
