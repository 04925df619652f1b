import { formatTimestamp } from '../runtime/format-time.ts'
import { createAuditRecord } from '../store/audit-log.ts'
import type { Period } from '../store/paginated-queries.ts'
import type { RecordWrite, StoredRecord } from '../store/record-types.ts'
import { recordTypes } from '../store/record-types.ts'
import type { LostPeriod } from '../store/record-values.ts'
import type { Store } from '../store/store.ts'
import type { Problem } from './problems.ts'

export function createLostPeriodRecord({ fromMs, toMs }: Period): StoredRecord<LostPeriod> {
  return { name: recordTypes.lostPeriod.formatName(toMs), value: { fromMs, toMs, statements: [] } }
}

/** The start of the first part of `lostPeriod` that no statement of `issuer` covers; its `toMs` or later if none. */
function findUnreconciledStartMs(lostPeriod: LostPeriod, issuer: string): number {
  return lostPeriod.statements
    .filter((statement) => statement.issuer === issuer)
    .sort((a, b) => a.fromMs - b.fromMs)
    .reduce(
      (startMs, { fromMs, toMs }) => (fromMs <= startMs ? Math.max(startMs, toMs) : startMs),
      lostPeriod.fromMs,
    )
}

/** One problem for each lost period and issuer that statements do not yet cover. */
export async function listLostPeriodProblems(
  store: Store,
  issuerNames: readonly string[],
): Promise<Problem[]> {
  const records = await store.queries.listRecords(recordTypes.lostPeriod.prefix)
  return records.flatMap(({ value: lostPeriod }) =>
    issuerNames.flatMap((issuer): Problem[] => {
      const startMs = findUnreconciledStartMs(lostPeriod, issuer)
      if (startMs >= lostPeriod.toMs) return []
      const [from, to] = [formatTimestamp(startMs), formatTimestamp(lostPeriod.toMs)]
      const text =
        `A restore lost the period from ${from} to ${to}, which is not reconciled with ${issuer}. ` +
        `Run "reconcile STATEMENT.csv --issuer ${issuer} --from ${from} --to ${to} --apply".`
      return [['data_loss_unreconciled', text]]
    }),
  )
}

/** Records that a statement of `issuer` for the given period was applied to each lost period that it overlaps. */
export async function markPeriodReconciled(
  { store, actor }: { store: Store; actor: string },
  issuer: string,
  { fromMs, toMs }: Period,
): Promise<void> {
  const names = (await store.queries.listRecords(recordTypes.lostPeriod.prefix)).map(({ name }) => name)
  await store.transact({ records: names }, (rows, nowMs) => {
    const records = names.flatMap((name): RecordWrite[] => {
      const lostPeriod = rows.record(name)?.value
      if (lostPeriod === undefined || fromMs >= lostPeriod.toMs || toMs <= lostPeriod.fromMs) return []
      const details = { issuer, from: formatTimestamp(fromMs), to: formatTimestamp(toMs) }
      return [
        { name, value: { ...lostPeriod, statements: [...lostPeriod.statements, { issuer, fromMs, toMs }] } },
        createAuditRecord({ actor, action: 'reconcile', subject: name, details }, nowMs),
      ]
    })
    return { result: undefined, records }
  })
}
