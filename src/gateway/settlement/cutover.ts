import type { OpenBatch } from '../../store/batch-records.ts'
import type { Issuer } from '../issuer.ts'
import {
  type Closure,
  closeBatch,
  type OpenBatchOptions,
  selectClosingTimeMs,
  updateOpenBatch,
} from './close-batch.ts'

/** A scheduled cutover is stored this far ahead, so that every node changes batch at the same instant. */
const scheduleLeadMs = 1000
/** A host that ended its day this shortly before the `cutover` time has made that day's cutover. */
const sameCutoverMs = 12 * 3_600_000
/** While a host's responses keep the old date, its clock may be this far behind. */
const maxHostLagMs = 30_000
/** After this long without a response, the host's date is unknown. */
const hostDateTtlMs = 3000

/** Closes the open batch if the host has given a later business date, the cutover time has come, or `settle` asks. */
export async function applyDueCutover(options: OpenBatchOptions): Promise<void> {
  const { store, issuer, batches } = options
  const nowMs = store.nowMs()
  const today = issuer.calendar.findDay(nowMs).date
  const open = batches.getOpenBatch(issuer, nowMs)
  const hostDates = batches.getHostDates(issuer)
  const hostDate = [...hostDates.keys()].sort().at(-1)
  const decideClosure = (current: OpenBatch, atMs: number): Closure | undefined =>
    decideByHostDate(issuer, current, hostDates, hostDate, atMs) ??
    decideBySchedule(issuer, current, hostDates, atMs) ??
    decideByRequest(issuer, current, today, atMs)
  const selectUpdate = (current: OpenBatch): Partial<OpenBatch> | undefined => {
    const { isHostDated, openedAtMs, businessDate } = current
    if (hostDate !== undefined && (!isHostDated || hostDate > businessDate)) {
      const awaitsHostCutover = current.awaitsHostCutover && hostDate < businessDate
      return { isHostDated: true, businessDate: hostDate, awaitsHostCutover }
    }
    const confirmsByTotals = issuer.settings.confirm === 'totals'
    if (issuer.sendsTotals && openedAtMs === 0) return { openedAtMs: nowMs, confirmsByTotals }
    return confirmsByTotals === (current.confirmsByTotals ?? false) ? undefined : { confirmsByTotals }
  }

  if (decideClosure(open, nowMs)) await closeBatch(options, decideClosure)
  else if (selectUpdate(open))
    await updateOpenBatch(options, (stored) =>
      decideClosure(stored, nowMs) ? undefined : selectUpdate(stored),
    )
  else return
  for (const date of hostDates.keys()) if (date < open.businessDate) hostDates.delete(date)
}

function decideByHostDate(
  { sendsTotals }: Issuer,
  open: OpenBatch,
  hostDates: ReadonlyMap<string, number>,
  hostDate: string | undefined,
  nowMs: number,
): Closure | undefined {
  if (hostDate === undefined || hostDate <= open.businessDate || open.awaitsHostCutover) return undefined
  // The host changed its date at some time after its last response with the previous one.
  const asOfMs = hostDates.get(open.businessDate) ?? open.openedAtMs
  return { cause: 'hostDate', sendsTotals, closedAtMs: nowMs, asOfMs, nextDate: hostDate }
}

/**
 * Without `cutover`, `confirm: totals` closes at midnight, unless the host decides when the day ends. With both
 * `cutover` and a host's dates, the first of the two ends the day.
 */
function decideBySchedule(
  issuer: Issuer,
  open: OpenBatch,
  hostDates: ReadonlyMap<string, number>,
  nowMs: number,
): Closure | undefined {
  const hasCutover = issuer.settings.cutover !== undefined
  const isScheduled = hasCutover || (issuer.sendsTotals && !open.isHostDated)
  if (!isScheduled || open.openedAtMs === 0) return undefined
  const day = issuer.calendar.findDay(nowMs + scheduleLeadMs)
  if (open.openedAtMs >= day.fromMs || (open.hostCutoverAtMs ?? 0) > day.fromMs - sameCutoverMs)
    return undefined
  const hasOldDate = nowMs - (hostDates.get(open.businessDate) ?? 0) < hostDateTtlMs
  if (hasOldDate && nowMs < day.fromMs + maxHostLagMs) return undefined
  return {
    cause: 'schedule',
    sendsTotals: true,
    closedAtMs: day.fromMs > nowMs ? day.fromMs : selectClosingTimeMs(nowMs),
    asOfMs: day.fromMs,
    nextDate: open.isHostDated ? open.businessDate : day.date,
    awaitsHostCutover: hasCutover,
  }
}

function decideByRequest(issuer: Issuer, open: OpenBatch, today: string, nowMs: number): Closure | undefined {
  if (!open.isSettlementRequested) return undefined
  const businessDate = open.isHostDated || issuer.sendsTotals ? open.businessDate : today
  const closedAtMs = selectClosingTimeMs(nowMs)
  return { cause: 'operator', sendsTotals: true, closedAtMs, businessDate, nextDate: businessDate }
}
