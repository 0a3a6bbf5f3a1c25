//! Running an entry against the globals of an instance.

use std::cell::RefCell;

use smallvec::SmallVec;

use super::instance::Instance;
use super::program::LinkedEntry;
use super::runtime_calls::Invocation;
use super::state::State;
use crate::exec::{Ports, Scratch};
use crate::host::reentrancy;
use crate::launch::Arguments;
use crate::memory::Reserved;
use crate::memory::raw::raw_view::RawView;
use crate::{Result, Sources, Targets, Type};

impl Instance {
    /// Runs `entry`. `result` has the size of its result's type.
    #[inline(always)]
    pub fn run(
        &self,
        entry: &LinkedEntry,
        arguments: &Arguments<'_>,
        (sources, targets): (&impl Sources, &mut impl Targets),
        result: &mut [u8],
    ) -> Result<()> {
        if arguments.set_count == entry.param_count
            && entry.try_run_fast_path(arguments.params, arguments, (sources, targets), result)
        {
            return Ok(());
        }
        self.run_general(entry, arguments, (sources, targets), result)
    }

    #[inline(never)]
    fn run_general(
        &self,
        entry: &LinkedEntry,
        arguments: &Arguments<'_>,
        (sources, targets): (&impl Sources, &mut impl Targets),
        result: &mut [u8],
    ) -> Result<()> {
        let links = &entry.links;
        entry.check_params(arguments)?;
        if links.has_runtime_calls || !links.ports.is_empty() || entry.result_port.is_some() {
            return self.run_linked(entry, None, arguments, (sources, targets), result);
        }
        let (mut params, mut scratch) = (arguments.params, Scratch::default());
        if arguments.set_count < entry.param_count {
            // After this snapshot of its globals, the entry needs nothing more from the instance.
            let block = entry.create_param_block(arguments, &mut scratch)?;
            links.copy_params(&*self.lock(Some(arguments.cancellation))?, arguments, block);
            params = block;
            if entry.try_run_fast_path(params, arguments, (sources, targets), result) {
                return Ok(());
            }
        }
        let mut ports = Ports::default();
        ports.bind(&entry.compiled.code().kernel, Reserved::default(), sources, targets)?;
        entry.run_job(&self.program.context, &entry.create_job(params, &ports, arguments)?, result)
    }

    /// As `run`, after the parameters have been checked. A caller that has already locked this instance
    /// passes its `locked_state`.
    pub fn run_linked(
        &self,
        entry: &LinkedEntry,
        mut locked_state: Option<&mut State>,
        arguments: &Arguments<'_>,
        (sources, mut targets): (&dyn Sources, &mut dyn Targets),
        result: &mut [u8],
    ) -> Result<()> {
        let (links, code, context) = (&entry.links, entry.compiled.code(), &self.program.context);
        let mut lock = None;
        let state = match locked_state.as_deref_mut() {
            Some(state) => state,
            None => &mut **lock.insert(self.lock(Some(arguments.cancellation))?),
        };
        let (mut views, mut guards) = (SmallVec::<_, 3>::new(), SmallVec::new());
        let (mut scratch, mut block): (_, &mut [u8]) = (Scratch::default(), &mut []);
        if links.has_params() {
            block = entry.create_param_block(arguments, &mut scratch)?;
        }
        let bind_port = |port, view| views.push((port, view));
        links.link(state, arguments, block, &mut guards, |_| true, bind_port)?;
        let params = if links.has_params() { block } else { arguments.params };
        if let Some(port) = entry.result_port {
            assert_eq!(entry.result_type().map(Type::size), Some(result.len()));
            views.push((port, RawView::row(result.as_mut_ptr(), 1, result.len())?));
        }
        match &lock {
            Some(lock) if links.holds_globals => lock.mark_long_hold(),
            _ => lock = None,
        }
        // SAFETY: the script has been verified to give each port its type. `guards` borrow the shared
        // allocations, the caller borrows the overrides and `result`, and the block of values stays locked
        // if a port has it. Each scalar of that block is accessed only through the port of its type.
        let reserved = unsafe { Reserved::new(&views) };
        let mut ports = Ports::default();
        ports.bind(&code.kernel, reserved, &sources, &mut targets)?;
        let job = entry.create_job(params, &ports, arguments)?;
        let result = if entry.result_port.is_some() { &mut [] } else { result };
        let Some(state) = locked_state.or(lock.as_deref_mut()).filter(|_| links.has_runtime_calls)
        else {
            return entry.run_job(context, &job, result);
        };
        let (overrides, guards, locals) = (arguments.overrides, &mut guards, Default::default());
        let invocation = RefCell::new(Invocation {
            instance: self,
            state,
            job: &job,
            overrides,
            guards,
            locals,
        });
        reentrancy::with_runtime_handler(
            &|import, argument, result| {
                invocation.borrow_mut().handle_call(import, argument, result)
            },
            code.stack_bytes(),
            || entry.run_job(context, &job, result),
        )
    }
}
