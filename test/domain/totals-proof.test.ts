import t from 'tap'
import { createBatchHistory, evaluateTotalsProof } from '../../src/domain/totals-proof.ts'

/** `differences` are the host's excess debits in batches 1, 2 and so on, as [count, amountMinor] or null. */
function evaluateProof([earliestBatch, latestBatch], differences, sameAmountRanges = [], offsets = {}) {
  const operation = {
    attemptedAtMs: 0,
    result: { status: 'APROBADA', latencyMs: 1 },
    reversal: { step: 'wait', scheduledAtMs: 10 },
    assignment: { earliestBatch, latestBatch },
  }
  const results = differences.map((difference, index) => ({
    number: index + 1,
    asOfMs: 100,
    isScheduled: false,
    difference: difference && {
      debitCount: difference[0],
      debitMinor: difference[1],
      creditCount: 0,
      creditMinor: 0,
    },
  }))
  const defaults = { failureMinor: 1000, sameAmountRanges, opposingRanges: [] }
  return evaluateTotalsProof(operation, createBatchHistory(results), { ...defaults, ...offsets }, 0)
}

t.test('a run of batches proves a reversal only if nothing outside it can offset a failure', async (t) => {
  const [zero, excess, deficit] = [
    [0, 0],
    [1, 1000],
    [-1, -1000],
  ]
  t.equal(evaluateProof([1, 2], [zero]), 'pending', 'its last batch is not settled')
  t.equal(evaluateProof([1, 2], [excess, deficit]), 'proven', 'a repeat took effect')
  t.equal(
    evaluateProof(
      [2, 2],
      [
        [1, 70],
        [-1, -70],
      ],
    ),
    'proven',
    'a sale crossed the cutover',
  )
  t.equal(evaluateProof([2, 2], [[1, 70], zero]), 'proven', 'an earlier difference of another amount')
  t.equal(evaluateProof([1, 2], [null, zero]), 'unbalanced', 'an unknown difference')
  t.equal(evaluateProof([2, 2], [excess, zero]), 'unbalanced', 'the same amount was counted a batch early')
  t.equal(
    evaluateProof([2, 3], [excess, deficit, excess]),
    'unbalanced',
    'its failure offsets the correction of another',
  )
  t.equal(
    evaluateProof([1, 1], [zero], [{ first: 1, last: Infinity }]),
    'pending',
    'another reversal has no response',
  )
  t.equal(
    evaluateProof([2, 2], [excess, zero], [{ first: 1, last: 2 }]),
    'unbalanced',
    'the repeat of another reversal may have offset its failure',
  )
  t.equal(
    evaluateProof([2, 2], [deficit, zero], [], { failureMinor: -1000 }),
    'unbalanced',
    'a void was counted a batch early',
  )
  const opposingRanges = [{ first: 1, last: 1 }]
  t.equal(evaluateProof([1, 1], [zero], [], { opposingRanges }), 'ambiguous', 'both may have failed')
  t.equal(
    evaluateProof([2, 2], [zero, zero], [], { opposingRanges }),
    'proven',
    'the opposing one is in another batch',
  )
  t.equal(
    evaluateProof([5, 5], [[1, 9900], [0, -8900], [0, 8900], [-1, -9900], excess]),
    'unbalanced',
    'batches 3 to 5 add up to zero only because they split the run from 1 to 4',
  )
})
