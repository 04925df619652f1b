/** Why a statement cannot confirm a pending reversal. No text names an option: the CLI and the console differ in those. */
export const waitReasons = {
  unanswered: 'its reversal had no response by the end of the period',
  uncovered:
    'it was sent before the period, or within the allowed clock skew of its start, and neither this statement nor an adjacent one shows its balance',
  stale: 'it has no row, but the file was written before quietMs ended; get a newer statement',
  quiet: 'it has no row, and quietMs had not passed by the end of the period',
  boundary:
    'it has no row, and its response or quietMs ended within the allowed clock skew of the end of the period',
  damaged: 'it has no row, but the file has a defect; get a complete copy',
  unverified: 'it has no row, but no total, row count or later row shows that the file is complete',
  truncated: 'the row that would prove it is the last, and may be truncated; get a complete copy',
  incomplete: 'it has no row, but the statement also lacks approvals',
  amended_row: 'the row of the operation that it amends is missing, or does not show the reversal',
  amendment_pending:
    'the reversal of its void, adjustment or capture had not taken effect by the end of the period',
  partial_journal: 'its postings add up to zero, but the file has a defect; get a complete copy',
  other_statement:
    'its proof spans another statement, which may lack rows; apply a complete copy of that one',
  host_rrn_unknown: 'no response gave the RRN that the issuer assigned, so its row cannot be found',
  rounded: 'it has no row, but an unknown RRN looks like its own, rounded by a spreadsheet',
} as const

export type WaitReason = keyof typeof waitReasons

/** What an operator must have checked before overriding a reason with `trustsAbsence`. */
export const trustConditions: Partial<Record<WaitReason, string>> = {
  unverified: 'the file is complete',
  incomplete: 'the file is complete',
  host_rrn_unknown: 'no unknown row has money outstanding',
}

/** The reversals that a statement cannot confirm for one `reason`. */
export interface WaitSummary {
  reason: WaitReason
  text: string
  count: number
  /** The first `maxExampleCount` RRNs. */
  rrns: string[]
}

const maxExampleCount = 10

export function recordWaitReason(
  summaries: Map<WaitReason, WaitSummary>,
  reason: WaitReason,
  rrn: string,
): void {
  const summary = summaries.getOrInsert(reason, { reason, text: waitReasons[reason], count: 0, rrns: [] })
  if (summary.count++ < maxExampleCount) summary.rrns.push(rrn)
}
