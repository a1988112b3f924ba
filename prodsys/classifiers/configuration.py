"""The settings of a learner: their declaration, their defaults for a task, and their storage."""

import inspect
from collections.abc import Mapping
from typing import Any, ClassVar

from prodsys.classifiers.settings import Task
from prodsys.core.documents import Document
from prodsys.core.errors import ProdsysError, make_unknown_name_error
from prodsys.core.settings import Settings, expose_settings

PART_ROLES = ("condition", "action", "prediction", "credit", "discovery")


class Configurable:
    """An object whose settings are validated at once, and completed when its task is known.

    Attributes
    ----------
    settings_class : type
        The `Settings` dataclass of `settings`.
    setting_names : tuple of str
        The settings that are accepted and stored; by default all fields of `settings_class`.
    system_setting_names : tuple of str
        Those of them that are stored as attributes of `system`, not in ``[learner]``.
    optional_setting_names : tuple of str
        Those of them that a saved model may lack. They then have the dataclass's defaults.
    part_roles : tuple of str
        The parts that the caller may replace.
    """

    settings_class: ClassVar[type[Settings]] = Settings
    setting_names: ClassVar[tuple[str, ...]] = ()
    system_setting_names: ClassVar[tuple[str, ...]] = ()
    optional_setting_names: ClassVar[tuple[str, ...]] = ()
    part_roles: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        """Complete `setting_names`, and make the signature of `cls` list the keywords it accepts.

        The signature is for `help` and the API reference, and has no effect on a call.
        """
        super().__init_subclass__()
        specs = cls.settings_class.get_specs()
        if "settings_class" in vars(cls) and "setting_names" not in vars(cls):
            cls.setting_names = tuple(specs)

        # Show each accepted setting in place of `**options`, and hide the parts that are fixed.
        expose_settings(cls.settings_class, exclude=specs.keys() - cls.setting_names)(cls)
        signature, hidden = inspect.signature(cls), set(PART_ROLES) - set(cls.part_roles)
        shown = [item for name, item in signature.parameters.items() if name not in hidden]
        cls.__signature__ = signature.replace(parameters=shown)  # type: ignore[attr-defined]

    def __init__(self, options: Mapping[str, Any]) -> None:
        if unknown_names := options.keys() - self.setting_names:
            known_names = [*self.setting_names, *self.part_roles, "seed"]
            raise make_unknown_name_error("setting", min(unknown_names), known_names)
        self._options = self.settings_class.check_options(options)
        self._option_names = [*self._options]  # of the settings and parts that the caller gave
        self._settings: Settings | None = None

    def default_settings(self, task: Task, options: Mapping[str, Any]) -> dict[str, Any]:
        """Compute the defaults of the settings. A subclass overrides it.

        Parameters
        ----------
        task : Task
            The `inputs`, `actions`, `max_steps` and `supervised` of the first environment.
        options : mapping
            The settings that the caller gave, which take precedence over the result.

        Returns
        -------
        dict
            A value for each setting.
        """
        return {}

    def _resolve_settings(self, task: Task) -> Any:
        options = self.default_settings(task, self._options) | self._options
        self._settings = self.settings_class(**self.settings_class.check_options(options))
        return self._settings

    @property
    def settings(self) -> Any:
        """The settings in force, which are read-only once the task is known."""
        if self._settings is None:
            raise ProdsysError("the learner has no task yet: call `learn` or `start` first")
        return self._settings

    @settings.setter
    def settings(self, value: Any) -> None:
        name = type(self).__name__
        raise ProdsysError(
            f"settings is read-only; use {name}.from_system(agent.system, name=value) "
            "to continue with other settings"
        )

    def _export_settings(self) -> dict[str, Any]:
        """Return the settings that ``[learner]`` stores, by file key."""
        specs = self.settings_class.get_specs()
        names = [name for name in self.setting_names if name not in self.system_setting_names]
        return {specs[name].key: getattr(self.settings, name) for name in names}

    @classmethod
    def _read_saved_options(cls, system: Any, section: Document) -> dict[str, Any]:
        """Return the constructor's keywords, except `seed`, for a saved learner."""
        specs, options = cls.settings_class.get_specs(), {}
        for name in cls.setting_names:
            spec = specs[name]
            if name in cls.system_setting_names:
                options[name] = getattr(system, name)
            elif name in cls.optional_setting_names:
                options[name] = section.take(spec.key, spec.check_value, spec.default)
            else:
                options[name] = section.require(spec.key, spec.check_value)
        return options
