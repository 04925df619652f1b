import { setTimeout } from 'node:timers/promises'

/** Sends numbered payments from prebuilt bytes, so that it leaves most of the CPU to the gateway. */
export interface PaymentSender extends Disposable {
  /** Sends the payments numbered from `firstIndex` up to, but excluding, `endIndex`. */
  sendPayments(firstIndex: number, endIndex: number): void
}

export type ResponseListener = (index: number, isApproved: boolean) => void

export type ConnectSender = (onResponse: ResponseListener) => Promise<PaymentSender>

export interface OpenLoopResult {
  sentCount: number
  /** From the first payment to the last response. */
  elapsedSeconds: number
  /** Latencies from each payment's scheduled time. A payment with no response is in neither. */
  approvalLatenciesMs: number[]
  rejectionLatenciesMs: number[]
}

const tickMs = 2
const drainTimeoutMs = 5000

/** Returns the approvals per second, and the number of rejections, with `inFlightCount` payments in flight. */
export async function runClosedLoop(
  connect: ConnectSender,
  inFlightCount: number,
  seconds: number,
): Promise<{ perSecond: number; rejectionCount: number }> {
  let [sentCount, approvalCount, responseCount, isSending] = [0, 0, 0, true]
  const sendMore = (): void => {
    const firstIndex = sentCount
    if (isSending) sentCount = responseCount + inFlightCount
    sender.sendPayments(firstIndex, sentCount)
  }
  using sender = await connect((_, isApproved) => {
    if (isApproved) approvalCount++
    if (responseCount++ + inFlightCount === sentCount) queueMicrotask(sendMore)
  })
  const startMs = performance.now()
  sendMore()
  await setTimeout(seconds * 1000)
  isSending = false
  await waitForDrain(() => responseCount === sentCount)
  const perSecond = (approvalCount * 1000) / (performance.now() - startMs)
  return { perSecond, rejectionCount: sentCount - approvalCount }
}

/** Sends `perSecond` payments each second, whether or not the earlier ones have a response. */
export async function runOpenLoop(
  connect: ConnectSender,
  perSecond: number,
  seconds: number,
): Promise<OpenLoopResult> {
  const totalCount = Math.round(perSecond * seconds)
  const approvalLatenciesMs: number[] = []
  const rejectionLatenciesMs: number[] = []
  using sender = await connect((index, isApproved) => {
    const latencyMs = performance.now() - startMs - (index * 1000) / perSecond
    ;(isApproved ? approvalLatenciesMs : rejectionLatenciesMs).push(latencyMs)
  })
  const startMs = performance.now()
  for (let sentCount = 0; sentCount < totalCount; await setTimeout(tickMs)) {
    const dueCount = Math.min(totalCount, Math.floor(((performance.now() - startMs) * perSecond) / 1000))
    sender.sendPayments(sentCount, dueCount)
    sentCount = dueCount
  }
  await waitForDrain(() => approvalLatenciesMs.length + rejectionLatenciesMs.length === totalCount)
  const elapsedSeconds = (performance.now() - startMs) / 1000
  return { sentCount: totalCount, elapsedSeconds, approvalLatenciesMs, rejectionLatenciesMs }
}

async function waitForDrain(isDrained: () => boolean): Promise<void> {
  const deadlineAtMs = performance.now() + drainTimeoutMs
  while (!isDrained() && performance.now() < deadlineAtMs) await setTimeout(tickMs)
}
