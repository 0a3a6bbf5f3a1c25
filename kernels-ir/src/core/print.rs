//! The IR as text, for reports and bug reports.

use std::fmt::{self, Display, Formatter};

use crate::kernel::*;

impl Display for KernelData {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}kernel {:?} {{", if self.serial { "serial " } else { "" }, self.name)?;
        for Param { name, ty, offset, .. } in &self.params {
            writeln!(f, "    params[{offset}] = {name:?}: {ty}")?;
        }
        for (id, Port { name, ty, kind, .. }) in self.ports.iter() {
            writeln!(f, "    {id:?} = {} {name:?}: {ty}", lowercase_name(kind))?;
        }
        for (id, Import { callee, argument, result }) in self.imports.iter() {
            let result = result.as_ref().map(|ty| format!(" -> {ty}")).unwrap_or_default();
            writeln!(f, "    {id:?} = {callee:?}({argument}){result}")?;
        }
        for (id, local) in self.locals.iter() {
            if let Some((operand, column)) = local.accumulator {
                writeln!(
                    f,
                    "    {id:?} = column {column} of {} accumulator",
                    lowercase_name(operand)
                )?;
            }
        }
        self.print_region(f, &self.body, 1)?;
        for Store { port, offset, value } in &self.stores {
            writeln!(f, "    {port:?}.{offset} = {}", self.operand(*value))?;
        }
        writeln!(f, "}}")
    }
}

fn lowercase_name(variant: impl fmt::Debug) -> String {
    format!("{variant:?}").to_lowercase()
}

impl KernelData {
    /// Ambient values are printed inline at each use.
    fn operand(&self, value: ValueId) -> String {
        match self.values.get(value) {
            Some(inst) if inst.op.is_ambient() => self.expression(inst),
            _ => format!("{value:?}"),
        }
    }

    fn list(&self, values: &[ValueId]) -> String {
        values.iter().map(|&value| self.operand(value)).collect::<Vec<_>>().join(", ")
    }

    fn address(&self, &Address { port, at, offset }: &Address) -> String {
        let rank = self.ports.get(port).and_then(|port| port.kind.rank()).unwrap_or(3);
        format!("{port:?}[{}].{offset}", self.list(&at[..rank.min(3)]))
    }

    fn slot(&self, Slot { local, index }: Slot) -> String {
        match self.locals.get(local) {
            Some(Local { len: 1, .. }) => format!("{local:?}"),
            _ => format!("{local:?}[{}]", self.operand(index)),
        }
    }

    fn expression(&self, inst: &Inst) -> String {
        let name = match inst.op {
            Op::Const(bits) => return inst.ty.show(bits),
            Op::Coord(axis) => return lowercase_name(axis),
            Op::Extent(axis) => return format!("extent.{}", lowercase_name(axis)),
            Op::Dim(port, axis) => return format!("{port:?}.dim.{}", lowercase_name(axis)),
            Op::Cell(port, offset) => return format!("{port:?}.{offset}"),
            Op::Load(space, offset, index) => {
                let index = index.map(|index| format!(" + {}", self.operand(index)));
                return format!("{}[{offset}{}]", lowercase_name(space), index.unwrap_or_default());
            }
            Op::Read(address, edges) => {
                return format!("{} {}", self.address(&address), lowercase_name(edges));
            }
            Op::Get(slot) => return self.slot(slot),
            Op::Unary(op, _) => lowercase_name(op),
            Op::Binary(op, ..) => lowercase_name(op),
            Op::Compare(op, ..) => lowercase_name(op),
            Op::MulAdd(..) => "muladd".to_owned(),
            Op::Select(..) => "select".to_owned(),
            Op::Cast(_) => "cast".to_owned(),
            Op::Bitcast(_) => "bitcast".to_owned(),
            Op::StmtResult => "result".to_owned(),
        };
        format!("{name} {}", self.list(&inst.op.operands()))
    }

    fn site(&self, site: SiteId) -> String {
        self.sites.get(site).map(|site| format!("  // {site}")).unwrap_or_default()
    }

    fn format_statement(&self, stmt: &Stmt) -> String {
        match stmt {
            Stmt::Let(value) => self.values.get(*value).map_or(format!("{value:?} = ?"), |inst| {
                let relaxed = inst.precision == Precision::Relaxed && inst.ty.is_float();
                let marker = if relaxed { "relaxed " } else { "" };
                let (expression, site) = (self.expression(inst), self.site(inst.site));
                format!("{value:?}: {} = {marker}{expression}{site}", inst.ty)
            }),
            Stmt::Declare(id) => match self.locals.get(*id) {
                Some(Local { ty, len: 1, .. }) => format!("declare {id:?}: {ty}"),
                Some(Local { ty, len, .. }) => format!("declare {id:?}: [{ty}; {len}]"),
                None => format!("declare {id:?}"),
            },
            Stmt::Set(slot, value) => format!("{} = {}", self.slot(*slot), self.operand(*value)),
            Stmt::Write(at, value) => {
                format!("write {}, {}", self.address(at), self.operand(*value))
            }
            Stmt::Atomic { op, address, operand, expected, old } => {
                let operands = self.list(&[*operand, *expected]);
                format!(
                    "{old:?} = atomic {} {}, {operands}",
                    lowercase_name(op),
                    self.address(address)
                )
            }
            Stmt::Call { import, arguments, results } => {
                format!("{results:?} = call {import:?}({})", self.list(arguments))
            }
            Stmt::Check(check) => {
                let (holds, details) = (self.operand(check.holds), self.list(&check.details));
                format!("check {holds} else {:?} [{details}]{}", check.kind, self.site(check.site))
            }
            Stmt::If(condition, ..) => format!("if {} {{", self.operand(*condition)),
            Stmt::Block(label, _) => format!("{label:?}: {{"),
            Stmt::Loop(label, None, _) => format!("{label:?}: loop {{"),
            Stmt::Loop(label, Some(Counter { value, start, end, inclusive }), _) => {
                let (start, end) = (self.operand(*start), self.operand(*end));
                let dots = if *inclusive { "..=" } else { ".." };
                format!("{label:?}: for {value:?} in {start}{dots}{end} {{")
            }
            Stmt::Break(label) => format!("break {label:?}"),
        }
    }

    fn print_region(&self, f: &mut Formatter<'_>, region: &[Stmt], depth: usize) -> fmt::Result {
        let indent = "    ".repeat(depth);
        for stmt in region {
            writeln!(f, "{indent}{}", self.format_statement(stmt))?;
            if let [first, rest @ ..] = &stmt.regions()[..] {
                self.print_region(f, first, depth + 1)?;
                for otherwise in rest.iter().filter(|region| !region.is_empty()) {
                    writeln!(f, "{indent}}} else {{")?;
                    self.print_region(f, otherwise, depth + 1)?;
                }
                writeln!(f, "{indent}}}")?;
            }
        }
        Ok(())
    }
}
