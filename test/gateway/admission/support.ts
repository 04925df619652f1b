import { AdmissionController } from '../../../src/gateway/admission/admission-controller.ts'
import { IssuerLoad } from '../../../src/gateway/admission/issuer-load.ts'
import { ReversalBacklog } from '../../../src/gateway/reversals/reversal-backlog.ts'
import { linkDefaults } from '../../../src/link/settings.ts'
import { createRecordingLog } from '../../support/recording-log.ts'

export const card = { bin: '411111', last4: '1111' }

/** A controller and one issuer. The test sets `clock.atMs`, and the counts that `link` reports. */
export function createAdmission({ maxUnansweredReversals = 5000, ...settings } = {}) {
  const clock = { atMs: 0, monotonicMs: () => clock.atMs }
  const log = createRecordingLog()
  const link = { priorityCount: 0, unflushedBytes: 0 }
  const issuer = {
    name: 'main',
    load: new IssuerLoad({ ...linkDefaults, name: 'main', ...settings }, link),
    reversalBacklog: new ReversalBacklog(maxUnansweredReversals),
  }
  const controller = new AdmissionController({ clock, log })
  const buildContext = (name = 'shop', timeoutMs = 2500) => ({
    client: { name },
    arrivedAtMs: clock.atMs,
    deadlineAtMs: clock.atMs + timeoutMs,
  })
  const acquirePermit = (context = buildContext(), paymentCard = card) =>
    controller.acquireSendPermit(context, issuer, paymentCard)
  return { controller, clock, log, link, issuer, buildContext, acquirePermit }
}
