import t from 'tap'
import { scheduleReversal } from '../../src/domain/reversal.ts'
import { compareInGroup } from '../../src/reconciliation/compare-group.ts'
import { buildOperation } from '../support/store.ts'

const coverage = {
  ...{ fromMs: 0, toMs: 100_000, writtenAtMs: 100_000 },
  ...{ skewMs: 0, listedRowSkewMs: 0, quietMs: 0, clockSteps: [] },
}

function buildApproved(seq, amountMinor, createdAtMs, changes = {}) {
  const base = buildOperation(seq)
  return {
    ...base,
    ...{ amountMinor, createdAtMs, attemptedAtMs: createdAtMs },
    state: 'APROBADA',
    observedResponse: 'approval',
    request: { ...base.request, isAdvice: true },
    result: { status: 'APROBADA', approvedMinor: amountMinor, latencyMs: 5 },
    ...changes,
  }
}

const sale = buildApproved(1, 1000, 1000)

const buildAdjustment = (seq, amountMinor, createdAtMs, attemptedAtMs = createdAtMs) =>
  buildApproved(seq, amountMinor, createdAtMs, { kind: 'AJUSTE', originalId: sale.id, attemptedAtMs })

function withAcceptedReversal(operation) {
  const { reversal } = scheduleReversal(operation, 'requested', 50_000)
  const response = { mti: '0410', code: '00', isAccepted: true, atMs: 50_010 }
  return { ...operation, reversal: { ...reversal, state: 'REVERSO_RESPONDIDO', step: 'wait', response } }
}

/** The action on `subject`, or why there is none, if the sale's row shows `saleMinor` and every other row zero. */
function judgeReversal(subject, others, saleMinor) {
  const findRow = ({ rrn, currency, seq }) => ({
    ...{ rrn, currency, line: seq },
    amountMinor: seq === sale.seq ? saleMinor : 0,
  })
  const operations = [sale, subject, ...others]
  const { action, waitReason } = compareInGroup(subject, { operations, coverage, findRow })
  return action ?? waitReason
}

/** The first is acknowledged only on its repeat, so the issuer may have posted either one last. */
const overlappingAdvices = [buildAdjustment(2, 1200, 10_000, 14_000), buildAdjustment(3, 400, 12_000)]

t.test('either of two overlapping advices confirms the reversal of a later adjustment', async (t) => {
  const reversed = withAcceptedReversal(buildAdjustment(4, 1100, 20_000))
  t.same(
    [1200, 400, 1100, 1000].map((saleMinor) => judgeReversal(reversed, overlappingAdvices, saleMinor)),
    ['confirm', 'confirm', 'reopen', 'amended_row'],
  )
})

t.test('the reversal of an adjustment that overlapping advices superseded is confirmed', async (t) => {
  const reversed = withAcceptedReversal(buildAdjustment(4, 1100, 5000))
  t.equal(judgeReversal(reversed, overlappingAdvices, 400), 'confirm')
})

t.test('if one of two reversals of equal adjustments failed, both are sent again', async (t) => {
  const pair = [2, 3].map((seq) => withAcceptedReversal(buildAdjustment(seq, 1100, seq * 1000)))
  for (const [subject, other] of [pair, pair.toReversed()]) {
    t.equal(judgeReversal(subject, [other], 1100), 'reopen')
    t.equal(judgeReversal(subject, [other], 1000), 'confirm')
  }
})
