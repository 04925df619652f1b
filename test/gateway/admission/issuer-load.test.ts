import t from 'tap'
import { createAdmission } from './support.ts'

/**
 * Offers the payments of `clients` for 30 s of simulated time, in steps of 1 ms, and counts the outcomes of those
 * offered from `countFromMs`. `getResponseTime(nowMs)` models the host.
 */
function simulateLoad(getResponseTime, clients, { maxInFlight = 10_000, countFromMs = 0 } = {}) {
  const { clock, issuer, buildContext, acquirePermit } = createAdmission({ maxInFlight })
  const { load } = issuer
  const counts = clients.map(() => ({ onTime: 0, late: 0, rejected: 0 }))
  const eventsByMs = new Map()
  const schedule = (atMs, run) => eventsByMs.getOrInsert(Math.ceil(atMs), []).push(run)
  const offerPayment = (name, timeoutMs, nowMs) => {
    const releasePermit = acquirePermit(buildContext(name, timeoutMs))
    if (releasePermit === undefined) return 'rejected'
    const latencyMs = getResponseTime(nowMs) - nowMs
    const isLate = latencyMs > timeoutMs
    schedule(nowMs + latencyMs, () =>
      load.queueDelay.recordResponse(isLate ? 'late' : latencyMs, load.paymentCount, nowMs + latencyMs),
    )
    schedule(nowMs + Math.min(latencyMs, timeoutMs), () => releasePermit(!isLate))
    return isLate ? 'late' : 'onTime'
  }
  for (let nowMs = 0; nowMs < 30_000; nowMs++) {
    clock.atMs = nowMs
    for (const run of eventsByMs.get(nowMs) ?? []) run()
    for (const [index, { perSecond, timeoutMs = 2500, burstCount = 0 }] of clients.entries()) {
      const dueCount = Math.floor((nowMs * perSecond) / 1000) - Math.floor(((nowMs - 1) * perSecond) / 1000)
      for (
        let remainingCount = dueCount + (nowMs === 10_000 ? burstCount : 0);
        remainingCount > 0;
        remainingCount--
      ) {
        const outcome = offerPayment(`client-${index}`, timeoutMs, nowMs)
        if (nowMs >= countFromMs) counts[index][outcome]++
      }
    }
  }
  return counts
}

function createQueueingHost(perSecond, stalledUntilMs = 0) {
  let freeAtMs = stalledUntilMs
  return (nowMs) => {
    freeAtMs = Math.max(freeAtMs, nowMs) + 1000 / perSecond
    return freeAtMs
  }
}

const countRejected = (getLatency, client, options = {}) =>
  simulateLoad((nowMs) => nowMs + getLatency(nowMs), [client], options)[0].rejected
const computeJitter = (nowMs, rangeMs) => (nowMs * 7919) % rangeMs

t.test('a host offered ten times its capacity stays busy, and responds in time', async (t) => {
  const [{ onTime, late }] = simulateLoad(createQueueingHost(100), [{ perSecond: 1000 }])
  t.equal(late, 0)
  t.ok(onTime >= 3000)
})

t.test('a host that is already past every deadline catches up', async (t) => {
  const [{ onTime }] = simulateLoad(createQueueingHost(100, 3000), [{ perSecond: 200 }])
  t.ok(onTime > 1500, `${onTime} in time`)
})

t.test('high or variable latency causes no rejections', async (t) => {
  t.equal(
    countRejected(() => 2200, { perSecond: 500 }),
    0,
  )
  t.equal(
    countRejected((nowMs) => 100 + computeJitter(nowMs, 900), { perSecond: 500 }),
    0,
  )
})

t.test('one fast response does not make later ones look like a queue', async (t) => {
  const getHighLatency = (nowMs) => (nowMs === 0 ? 5 : 1600)
  const getLowLatency = (nowMs) => (nowMs === 0 ? 5 : 250 + computeJitter(nowMs, 101))
  t.equal(countRejected(getHighLatency, { perSecond: 200 }), 0)
  t.equal(countRejected(getLowLatency, { perSecond: 10, burstCount: 500 }), 0, 'a burst after light traffic')
  t.ok(countRejected(getLowLatency, { perSecond: 200, burstCount: 500 }) <= 10, 'a burst in steady traffic')
  t.equal(
    countRejected((nowMs) => (nowMs < 5000 ? 5 : 1000), { perSecond: 500 }),
    0,
    'a step in latency',
  )
})

t.test('after latency ramps up with no queue, rejections stop', async (t) => {
  for (const steadyMs of [1550, 1700, 2200])
    for (const rampMs of [2000, 5000, 10_000])
      for (const perSecond of [30, 200, 1000])
        for (const jitterMs of [1, 201]) {
          const getLatency = (nowMs) =>
            5 + steadyMs * Math.min(1, Math.max(0, nowMs - 2000) / rampMs) + computeJitter(nowMs, jitterMs)
          const rejectedCount = countRejected(getLatency, { perSecond }, { countFromMs: rampMs + 15_000 })
          t.equal(rejectedCount, 0, JSON.stringify({ steadyMs, rampMs, perSecond, jitterMs }))
        }
})

const createDistantHost = () => (nowMs) => nowMs + 500
const saturatedLinks = {
  'a queue at the host': { createHost: () => createQueueingHost(200), maxInFlight: 10_000 },
  maxInFlight: { createHost: createDistantHost, maxInFlight: 100 },
}

for (const [limit, { createHost, maxInFlight }] of Object.entries(saturatedLinks)) {
  const simulateClients = (...clients) =>
    simulateLoad(createHost(), clients, { maxInFlight, countFromMs: 5000 })

  t.test(`a link that is saturated by ${limit} is shared fairly`, async (t) => {
    const [lone] = simulateClients({ perSecond: 600 })
    t.ok(lone.onTime > 4900, `a lone client gets the whole link: ${lone.onTime}`)
    for (const timeoutMs of [2500, 30_000]) {
      const [heavy, light] = simulateClients({ perSecond: 600, timeoutMs }, { perSecond: 16 })
      t.same(light, { onTime: 400, late: 0, rejected: 0 }, `beside a client with timeoutMs=${timeoutMs}`)
      t.ok(heavy.onTime > 3400, `the unused share goes to the heavy client: ${heavy.onTime}`)
    }
    const [first, second, light] = simulateClients({ perSecond: 2000 }, { perSecond: 300 }, { perSecond: 16 })
    t.ok(second.onTime > first.onTime * 0.8, `equal shares: ${first.onTime} and ${second.onTime}`)
    t.same(light, { onTime: 400, late: 0, rejected: 0 })
  })
}

t.test('a link below its limits rejects nothing, however unequal its clients', async (t) => {
  const counts = simulateLoad(createDistantHost(), [{ perSecond: 180 }, { perSecond: 4 }], {
    maxInFlight: 100,
  })
  t.match(counts, [{ rejected: 0 }, { rejected: 0 }])
})
