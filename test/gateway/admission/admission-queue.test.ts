import t from 'tap'
import { AdmissionQueue } from '../../../src/gateway/admission/admission-queue.ts'
import { ClientLoad } from '../../../src/gateway/admission/client-load.ts'

/** A process on a simulated clock, in which each admitted request takes `costMs` of CPU time. */
function createProcess({ costMs = 0.1 } = {}) {
  let nowMs = 0
  let callbacks = []
  const scheduleCallback = (callback) => void callbacks.push(callback)
  const queue = new AdmissionQueue({
    monotonicMs: () => nowMs,
    setImmediate: scheduleCallback,
    setTimeout: (_, callback) => scheduleCallback(callback),
  })
  const decisions = []
  const loadsByClient = new Map()
  const getLoad = (name) => loadsByClient.getOrInsertComputed(name, () => new ClientLoad())
  const buildContext = (name, arrivedAtMs = nowMs) => ({
    client: { name },
    arrivedAtMs,
    deadlineAtMs: arrivedAtMs + 2500,
  })
  function submit(name, { arrivedAtMs = nowMs, isPayment = true, onDecision = () => {} } = {}) {
    const onDequeued = (isAdmitted) => {
      decisions.push({ name, isAdmitted, waitedMs: nowMs - arrivedAtMs })
      if (isAdmitted) nowMs += costMs
      onDecision()
    }
    queue.enqueueRequest(getLoad(name), { context: buildContext(name, arrivedAtMs), isPayment, onDequeued })
  }
  /** Runs event loop iterations for `durationMs`, with open-loop arrivals at `ratesPerSecond`, by client name. */
  function run(durationMs, ratesPerSecond = {}) {
    const startMs = nowMs
    const sentCounts = {}
    while (nowMs < startMs + durationMs) {
      for (const [name, perSecond] of Object.entries(ratesPerSecond)) {
        const getArrivalMs = () => startMs + ((sentCounts[name] ?? 0) * 1000) / perSecond
        for (; getArrivalMs() <= nowMs; sentCounts[name] = (sentCounts[name] ?? 0) + 1)
          submit(name, { arrivedAtMs: getArrivalMs() })
      }
      const due = callbacks
      callbacks = []
      for (const callback of due) callback()
      nowMs += 0.1
    }
  }
  const listWaitsMs = (name, isAdmitted) =>
    decisions
      .filter((each) => each.name === name && each.isAdmitted === isAdmitted)
      .map(({ waitedMs }) => waitedMs)
  const stall = (durationMs) => {
    nowMs += durationMs
  }
  return { queue, getLoad, stall, buildContext, submit, run, listWaitsMs }
}

const findMaximum = (values) => values.reduce((a, b) => Math.max(a, b))

t.test('a closed loop of 256 or 3,000 requests is never shed', async (t) => {
  for (const inFlightCount of [256, 3000]) {
    const { submit, run, listWaitsMs } = createProcess({ costMs: 0.3 })
    const submitNext = () => submit('shop', { onDecision: submitNext })
    for (let index = 0; index < inFlightCount; index++) submitNext()
    run(5000)
    t.same(listWaitsMs('shop', false), [])
    t.ok(listWaitsMs('shop', true).length > 16_000)
  }
})

t.test('a burst of one second of work is not shed', async (t) => {
  const { submit, run, listWaitsMs } = createProcess()
  for (let index = 0; index < 10_000; index++) submit('shop')
  run(2000)
  t.equal(listWaitsMs('shop', true).length, 10_000)
})

t.test('at twice capacity, the busiest client is shed and a light one does not wait', async (t) => {
  const { run, listWaitsMs } = createProcess()
  run(6000, { heavy: 19_000, light: 1000 })
  t.same(listWaitsMs('light', false), [])
  t.ok(findMaximum(listWaitsMs('light', true)) < 50)
  t.ok(listWaitsMs('heavy', true).length > 50_000)
  t.ok(findMaximum(listWaitsMs('heavy', true)) < 1300)
  t.ok(listWaitsMs('heavy', false)[1000] < 1000, 'a standing queue is shed before half of the deadline')
  t.ok(listWaitsMs('heavy', false).at(-1) < 20, 'a sustained overload is shed on arrival')
  t.ok(listWaitsMs('heavy', true).at(-1) < 100)
})

t.test('neither a stall nor an earlier overload makes a closed loop shed for long', async (t) => {
  const { submit, run, stall, listWaitsMs } = createProcess()
  const countShed = () => listWaitsMs('shop', false).length
  run(4000, { shop: 20_000 })
  run(1100)
  const initialCount = countShed()
  const submitNext = () => submit('shop', { onDecision: submitNext })
  for (let index = 0; index < 3000; index++) submitNext()
  run(2000)
  t.equal(countShed(), initialCount)
  stall(3000)
  run(2000)
  t.equal(countShed(), initialCount + 3000)
})

t.test('two clients above their share get equal shares', async (t) => {
  const { run, listWaitsMs } = createProcess()
  run(3000, { first: 30_000, second: 8000 })
  const ratio = listWaitsMs('first', true).length / listWaitsMs('second', true).length
  t.ok(ratio > 0.98 && ratio < 1.02, `ratio=${ratio}`)
})

t.test("a request is admitted only with time left for its issuer's latency", async (t) => {
  const { getLoad, run, listWaitsMs } = createProcess({ costMs: 1 })
  for (let index = 0; index < 500; index++) getLoad('shop').recordHostLatency(1700)
  run(4000, { shop: 2000 })
  t.ok(findMaximum(listWaitsMs('shop', true)) < 800)
  t.ok(listWaitsMs('shop', true).length > 3900)
})

t.test('on a slow CPU, batches shrink so that an iteration stays short', async (t) => {
  const { run, listWaitsMs } = createProcess({ costMs: 4 })
  run(10_000, { heavy: 2500, light: 10 })
  t.ok(findMaximum(listWaitsMs('light', true).slice(-50)) < 150)
})

t.test('without contention, a late request is admitted while it has time, and a read always', async (t) => {
  const { submit, run, listWaitsMs } = createProcess()
  submit('timely', { arrivedAtMs: -2000 })
  submit('late', { arrivedAtMs: -2400 })
  submit('reader', { arrivedAtMs: -8000, isPayment: false })
  run(1)
  t.same(
    ['timely', 'late', 'reader'].map((name) => listWaitsMs(name, true).length),
    [1, 0, 1],
  )
})

t.test('requests from a long accept queue share a batch, and a prompt request does not wait', async (t) => {
  const scheduled = []
  const queue = new AdmissionQueue({
    monotonicMs: () => 0,
    setImmediate: (runBatch) => scheduled.push({ delayMs: 0, runBatch }),
    setTimeout: (delayMs, runBatch) => scheduled.push({ delayMs, runBatch }),
  })
  const load = new ClientLoad()
  const admitTwoRequests = (unreadMs) => {
    let admittedCount = 0
    const context = { arrivedAtMs: -unreadMs, deadlineAtMs: 2500 - unreadMs }
    for (let index = 0; index < 2; index++) {
      queue.delayBatchForAccepts(unreadMs)
      queue.enqueueRequest(load, {
        context,
        isPayment: true,
        onDequeued: (isAdmitted) => (admittedCount += isAdmitted),
      })
    }
    const batches = scheduled.splice(0)
    for (const { runBatch } of batches) runBatch()
    return { delaysMs: batches.map(({ delayMs }) => delayMs), admittedCount }
  }
  t.same(admitTwoRequests(500), { delaysMs: [5], admittedCount: 2 })
  t.same(admitTwoRequests(10), { delaysMs: [0], admittedCount: 2 })
})

t.test('a client that fills the store queue waits, is shed in time, and blocks no other', async (t) => {
  const { queue, getLoad, buildContext, submit, run, listWaitsMs } = createProcess()
  const addReservingCount = (change) => {
    for (let index = 0; index < 1000; index++) queue.addReservingCount(getLoad('heavy'), change)
  }
  addReservingCount(1)
  t.equal(queue.tryAdmitPayment(getLoad('heavy'), buildContext('heavy')), false)
  submit('heavy')
  submit('light')
  run(2500)
  t.same([listWaitsMs('heavy', false).length, listWaitsMs('light', true).length], [1, 1])

  submit('heavy')
  run(100)
  addReservingCount(-1)
  run(1)
  t.equal(listWaitsMs('heavy', true).length, 1)
})
